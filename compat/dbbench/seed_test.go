//go:build engine

package dbbench_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// BenchmarkNewSeed measures the wait in postgres.New for a one-row seed that the server has
// not seen, on migrations that create a role and take a second: 40 tables, and a pause that
// stands for the rest. It has two peers, which both apply everything:
//
//   - x-peer: New for migrations that are new too. Their role needs a new server.
//   - x-migrations: the migrations and the seed alone, on a database that is ready.
func BenchmarkNewSeed(b *testing.B) {
	w := workload.Workload{Syntax: sqlscript.Postgres, Tables: 40}
	seeded := func(role, name string) schema.Schema {
		files := w.Files()
		files["0_role.up.sql"] = &fstest.MapFile{Data: fmt.Appendf(nil, "CREATE ROLE %q; SELECT pg_sleep(0.9)", role)}
		return schema.Steps(schema.Files(files), schema.SQL("INSERT INTO t0 (name, amount) VALUES ('"+name+"', 1)"))
	}
	options := postgres.Options(leasetest.Subject{}.Private(b).Options(schema.Schema{}))
	// timed runs work as a test of its own, and then lets the background work end.
	timed := func(work func(testing.TB)) time.Duration {
		test := &scope{TB: b}
		defer time.Sleep(settle)
		defer test.end()
		start := time.Now()
		work(test)
		return time.Since(start)
	}
	acquire := func(s schema.Schema) time.Duration {
		return timed(func(t testing.TB) {
			o := options
			o.Schema = s
			check(b, postgres.New(t, o).DB.QueryRow("SELECT id FROM t0").Scan(new(int)))
		})
	}
	const seeds = 5
	var ours, all, migrations time.Duration
	for b.Loop() {
		role := rand.Text()
		all += acquire(seeded(role, "first"))
		for seed := range seeds {
			ours += acquire(seeded(role, fmt.Sprint("seed ", seed))) / seeds
		}
		empty := postgres.Start(b, postgres.Options{})
		migrations += timed(func(testing.TB) { check(b, seeded(role, "first").Apply(b.Context(), empty, schema.Postgres)) })
		check(b, empty.Cleanup(b.Context()))
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(all.Seconds()*1e3/float64(b.N), "peer-ms")
	b.ReportMetric(float64(all)/float64(ours), "x-peer")
	b.ReportMetric(migrations.Seconds()*1e3/float64(b.N), "migrations-ms")
	b.ReportMetric(float64(migrations)/float64(ours), "x-migrations")
}
