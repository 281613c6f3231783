// Package sqlitebench_test measures sqlite.New against migrating a new file.
package sqlitebench_test

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

// scope is one test's lifetime, without the cost of a subtest.
type scope struct {
	testing.TB
	cleanup func()
}

func (s *scope) Cleanup(f func()) { s.cleanup = f }

// testsInARow is how many of our tests share one template in an iteration.
const testsInARow = 100

// BenchmarkSQLite counts whole tests: acquire, three writes and a read, cleanup.
// Each iteration runs a hundred of ours on a new schema value, so that they pay
// for its template, and then the peers. It reports:
//
//   - x-migrate: against a new file with the driver's defaults, and a
//     transaction for each migration, as migration tools do it.
//   - x-tuned: against the same with our own pragmas, so with no fsync.
func BenchmarkSQLite(b *testing.B) {
	for _, tables := range []int{5, 40, 200} {
		for _, rows := range []int{0, 100} {
			b.Run(fmt.Sprintf("tables=%d/rows=%d", tables, rows), func(b *testing.B) {
				w := workload.Workload{Syntax: sqlscript.SQLite, Tables: tables, Rows: rows}
				var ours, plain, tuned time.Duration
				for b.Loop() {
					ours += fromTemplate(b, w)
					plain += migrating(b, w, "")
					tuned += migrating(b, w, "?_pragma=foreign_keys(ON)&_pragma=synchronous(OFF)&_pragma=journal_mode(MEMORY)")
				}
				b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
				b.ReportMetric(plain.Seconds()*1e3/float64(b.N), "migrate-ms")
				b.ReportMetric(float64(plain)/float64(ours), "x-migrate")
				b.ReportMetric(float64(tuned)/float64(ours), "x-tuned")
			})
		}
	}
}

// fromTemplate returns the mean time of one of our tests.
func fromTemplate(b *testing.B, w workload.Workload) time.Duration {
	files := w.Files()
	first := files["00001_t0.up.sql"]
	first.Data = fmt.Appendf(first.Data, "-- %s\n", rand.Text()) // an edit, so that no template exists

	start := time.Now()
	migrations := schema.Files(files)
	for range testsInARow {
		test := &scope{TB: b}
		expect.NoError(b, w.Test(b.Context(), sqlite.New(test, sqlite.Options{Schema: migrations}).DB))
		test.cleanup()
	}
	return time.Since(start) / testsInARow
}

// migrating returns the time of a test that migrates its own file.
func migrating(b *testing.B, w workload.Workload, query string) time.Duration {
	migrations, dir := w.Migrations(), filepath.Join(b.TempDir(), "test")

	start := time.Now()
	expect.NoError(b, os.Mkdir(dir, 0o700))
	db, err := sql.Open("sqlite", filepath.Join(dir, "test.sqlite")+query)
	expect.NoError(b, err)
	for _, migration := range migrations {
		_, err := db.ExecContext(b.Context(), "BEGIN;"+migration+"COMMIT")
		expect.NoError(b, err)
	}
	expect.NoError(b, errors.Join(w.Test(b.Context(), db), db.Close(), os.RemoveAll(dir)))
	return time.Since(start)
}
