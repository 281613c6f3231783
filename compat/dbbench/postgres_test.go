//go:build engine

// Package dbbench_test measures the Postgres fixtures against pgtestdb and
// testcontainers-go, with the peer in the same run.
package dbbench_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peterldowns/pgtestdb"
	"github.com/testcontainers/testcontainers-go"
	tcpostgres "github.com/testcontainers/testcontainers-go/modules/postgres"

	"github.com/zukhruf-testing/zukhruf/compat/dbbench/internal/peer"
	"github.com/zukhruf-testing/zukhruf/compat/dbbench/internal/suite"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const (
	// testsInARow is long enough that the work done ahead and behind is paid for.
	testsInARow = 100
	// settle lets one side's background work end before the other is timed.
	settle = 300 * time.Millisecond
)

// fixture gives a test its database.
type fixture func(testing.TB) *sql.DB

// BenchmarkShared measures postgres.New against pgtestdb:
//
//   - serial counts whole tests, one after another: acquire, three writes and a
//     read, cleanup.
//   - parallel does so on as many goroutines as t.Parallel would use.
//   - wait counts the mean wait in New, when each test takes 50 ms.
func BenchmarkShared(b *testing.B) {
	config := pgtestdbServer(b) // one for all, because pgtestdb remembers what it made
	run := func(name string, m measure) {
		b.Run(name, func(b *testing.B) {
			eachWorkload(b, func(b *testing.B, w workload.Workload) {
				migrations := schema.Files(w.Files())
				peerMigrations := peer.Migrator(w)
				ours := func(t testing.TB) *sql.DB { return postgres.New(t, postgres.Options{Schema: migrations}).DB }
				theirs := func(t testing.TB) *sql.DB { return pgtestdb.New(t, config, peerMigrations) }
				compare(b, w, ours, theirs, m)
			})
		})
	}
	run("serial", wholeTests(testsInARow, 1))
	run("parallel", wholeTests(testsInARow, runtime.GOMAXPROCS(0)))
	run("wait", meanWait)
}

// BenchmarkFolders is BenchmarkShared for schemas that are not part of this
// repository. $DBBENCH_SCHEMAS names a folder with a folder for each. That holds
// schema.sql, and test.sql with a statement on each line.
func BenchmarkFolders(b *testing.B) {
	root := os.Getenv("DBBENCH_SCHEMAS")
	if root == "" {
		return // there are none to measure
	}
	folders, err := os.ReadDir(root)
	check(b, err)
	config := pgtestdbServer(b)
	config.TestRole = &pgtestdb.Role{Username: "owner", Password: "password", Capabilities: "SUPERUSER"} // for extensions
	for _, folder := range folders {
		read := func(name string) string {
			text, err := os.ReadFile(filepath.Join(root, folder.Name(), name))
			check(b, err)
			return string(text)
		}
		w := scripts{read("schema.sql"), read("test.sql")}
		migrations, peerMigrations := schema.SQL(w.schema), peer.Migrator(w)
		ours := func(t testing.TB) *sql.DB { return postgres.New(t, postgres.Options{Schema: migrations}).DB }
		theirs := func(t testing.TB) *sql.DB { return pgtestdb.New(t, config, peerMigrations) }
		b.Run(folder.Name()+"/serial", func(b *testing.B) { compare(b, w, ours, theirs, wholeTests(testsInARow, 1)) })
		b.Run(folder.Name()+"/parallel", func(b *testing.B) {
			compare(b, w, ours, theirs, wholeTests(testsInARow, runtime.GOMAXPROCS(0)))
		})
	}
}

// scripts is a workload that is given as SQL.
type scripts struct{ schema, test string }

func (s scripts) Script() string { return s.schema }

func (s scripts) Migrate(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, s.schema)
	return err
}

func (s scripts) Test(ctx context.Context, db *sql.DB) error {
	for statement := range strings.Lines(s.test) {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkDedicated counts whole tests that each have a server, after the first.
func BenchmarkDedicated(b *testing.B) {
	b.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true") // the run's labels do its job
	labels := docker.Default(b).Defaults().Labels
	eachWorkload(b, func(b *testing.B, w workload.Workload) {
		migrations := schema.Files(w.Files())
		ours := func(t testing.TB) *sql.DB { return postgres.Start(t, postgres.Options{Schema: migrations}).DB }
		theirs := func(t testing.TB) *sql.DB {
			server, err := tcpostgres.Run(t.Context(), postgres.DefaultImage, tcpostgres.BasicWaitStrategies(),
				testcontainers.WithLabels(labels), testcontainers.WithLogger(log.New(io.Discard, "", 0)))
			testcontainers.CleanupContainer(t, server)
			check(t, err)
			db, err := sql.Open("pgx", server.MustConnectionString(t.Context(), "sslmode=disable"))
			check(t, err)
			t.Cleanup(func() { check(t, db.Close()) })
			check(t, w.Migrate(t.Context(), db))
			return db
		}
		compare(b, w, ours, theirs, wholeTests(5, 1))
	})
}

// tester is what a test does with its database.
type tester interface {
	Test(context.Context, *sql.DB) error
}

type measure func(*testing.B, tester, fixture) time.Duration

func wholeTests(tests, goroutines int) measure {
	return func(b *testing.B, w tester, f fixture) time.Duration {
		return meanTest(b, w, f, tests, goroutines)
	}
}

func meanWait(b *testing.B, w tester, f fixture) (waited time.Duration) {
	for range testsInARow {
		test := &scope{TB: b}
		start := time.Now()
		db := f(test)
		acquired := time.Now()
		waited += acquired.Sub(start)
		check(b, w.Test(b.Context(), db))
		time.Sleep(time.Until(acquired.Add(50 * time.Millisecond)))
		test.end()
	}
	return waited / testsInARow
}

// pgtestdbServer starts the server that pgtestdb's own compose file describes,
// less its logging of every statement.
func pgtestdbServer(b *testing.B) pgtestdb.Config {
	config := pgtestdb.Config{DriverName: "pgx", User: "postgres", Password: "password", Database: "postgres", Options: "sslmode=disable"}
	docker.Default(b).Serve(b, docker.Options{
		Image: postgres.DefaultImage, Port: 5432, Memory: docker.Unlimited, CPUs: docker.Unlimited,
		Env:   map[string]string{"POSTGRES_PASSWORD": config.Password},
		Tmpfs: map[string]string{"/var/lib/postgresql": ""},
		Command: []string{"postgres", "-c", "fsync=off", "-c", "shared_buffers=1024MB", "-c", "synchronous_commit=off",
			"-c", "full_page_writes=off", "-c", "max_connections=1000"},
		Ready: func(ctx context.Context, s *docker.Service) error {
			config.Host, config.Port = s.Host, strconv.Itoa(s.Port)
			db, err := config.Connect()
			if err != nil {
				return err
			}
			defer db.Close()
			return db.PingContext(ctx)
		},
	})
	return config
}

func eachWorkload(b *testing.B, run func(*testing.B, workload.Workload)) {
	for _, size := range [][2]int{{5, 0}, {5, 100}, {40, 0}, {40, 100}, {40, 12500}, {200, 0}, {200, 100}} {
		w := workload.Workload{Syntax: sqlscript.Postgres, Tables: size[0], Rows: size[1]}
		b.Run(fmt.Sprintf("tables=%d/rows=%d", w.Tables, w.Rows), func(b *testing.B) { run(b, w) })
	}
}

// compare measures each side in turn, each after one test that pays for its
// server and its template. It reports our time, the peer's, and the ratio.
func compare(b *testing.B, w tester, ours, theirs fixture, m measure) {
	var total [2]time.Duration
	for b.Loop() {
		for side, f := range []fixture{ours, theirs} {
			meanTest(b, w, f, 1, 1)
			total[side] += m(b, w, f)
			time.Sleep(settle)
		}
	}
	b.ReportMetric(float64(total[0])/float64(b.N), "ns/op")
	b.ReportMetric(total[1].Seconds()*1e3/float64(b.N), "peer-ms")
	b.ReportMetric(float64(total[1])/float64(total[0]), "x-peer")
}

// meanTest runs tests on some goroutines, and returns the time for each.
func meanTest(b *testing.B, w tester, f fixture, tests, goroutines int) time.Duration {
	var begun atomic.Int64
	var all sync.WaitGroup
	start := time.Now()
	for range goroutines {
		all.Go(func() {
			for begun.Add(1) <= int64(tests) {
				test := &scope{TB: b}
				check(b, w.Test(b.Context(), f(test)))
				test.end()
			}
		})
	}
	all.Wait()
	if b.Failed() {
		b.FailNow()
	}
	return time.Since(start) / time.Duration(tests)
}

// scope is one test's lifetime, without the cost of a subtest.
type scope struct {
	testing.TB
	cleanups []func()
}

func (s *scope) Cleanup(f func())    { s.cleanups = append(s.cleanups, f) }
func (s *scope) Log(...any)          {}
func (s *scope) Logf(string, ...any) {}

func (s *scope) end() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

var check = suite.Check
