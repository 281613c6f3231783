//go:build engine

package viapgx_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/postgres/internal/viapgx"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func BenchmarkApplyOnPostgres(b *testing.B) {
	workload.BenchmarkApply(b, func(t testing.TB, s schema.Schema) *database.Handle {
		return postgres.New(t, postgres.Options{Schema: s})
	}, viapgx.Dialect)
}
