// Package engineless_test has the tests that the emulator is enough for.
package engineless_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

func TestAContainerRuns(t *testing.T) {
	t.Parallel()
	c := docker.Default(t).Start(t, docker.Options{Image: "busybox", Command: []string{"sleep", "600"}})
	info, err := c.Inspect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if !info.State.Running {
		t.Errorf("the container is %s", info.State.Status)
	}
}

func TestSQLiteIsMigrated(t *testing.T) {
	t.Parallel()
	db := sqlite.New(t, sqlite.Options{Schema: schema.SQL("CREATE TABLE orders AS SELECT 42 AS total")})
	var total int
	if err := db.DB.QueryRowContext(t.Context(), "SELECT total FROM orders").Scan(&total); total != 42 {
		t.Errorf("total = %d, %v; want 42", total, err)
	}
}
