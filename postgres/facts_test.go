//go:build engine

package postgres_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

func TestAnExistingServerMustHaveThePinnedVersionAndTheSettings(t *testing.T) {
	t.Parallel()
	url := postgres.Start(t, postgres.Options{Settings: map[string]string{"work_mem": "1GB", "lock_timeout": "1min", "app.mode": "test"}}).URL
	for _, image := range []string{"postgres:18.1-alpine", "mirror.example/library/postgres:18", "pgvector/pgvector:0.8.1-pg18", "postgres:alpine", "shop/db:2"} {
		postgres.New(t, postgres.Options{URL: url, Image: image, Memory: 1 << 30, CPUs: 1, Labels: map[string]string{"team": "shop"}})
	}
	for _, image := range []string{"postgres:15", "postgres:1", "postgis/postgis:17-3.5", "timescale/timescaledb:2.18.0-pg16"} {
		spytest.Fails(t, func(t testing.TB) { postgres.New(t, postgres.Options{URL: url, Image: image}) }, image, "the server is version 18")
	}
	postgres.New(t, postgres.Options{URL: url, Settings: map[string]string{"work_mem": "1024MB", "lock_timeout": "60000", "FSYNC": "false", "app.mode": "test"}})
	spytest.Fails(t, func(t testing.TB) {
		postgres.New(t, postgres.Options{URL: url, Settings: map[string]string{"wal_level": "logical", "no_such": "1", "lock_timeout": "60ms"}})
	}, `lock_timeout = "60ms", and the server has "1min"`, `wal_level = "logical", and the server has "replica"`, "no_such, which is not among the server's settings")
}
