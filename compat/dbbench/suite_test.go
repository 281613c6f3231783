//go:build engine

package dbbench_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/peterldowns/pgtestdb"
	"github.com/testcontainers/testcontainers-go"
	tcpostgres "github.com/testcontainers/testcontainers-go/modules/postgres"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/workload"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const (
	suitePackages = 30
	packageTests  = 10
	orderVariable = "DBBENCH_PACKAGE"
)

var suiteWorkload = workload.Workload{Syntax: sqlscript.Postgres, Tables: 60, Rows: 20}

// order tells a package's process which library to use.
type order struct {
	Library string
	Labels  map[string]string
	Server  pgtestdb.Config
}

// BenchmarkSuite runs a suite's packages as processes, as many at once as go
// test would, and leaves out compiling them. Cold counts the server's boot and
// the migration. testcontainers-go has no warm: each package starts a container,
// and restores its snapshot after each test.
func BenchmarkSuite(b *testing.B) {
	if text := os.Getenv(orderVariable); text != "" {
		var o order
		check(b, json.Unmarshal([]byte(text), &o))
		meanTest(b, suiteWorkload, o.fixture(b), packageTests, 1)
		return
	}
	e := docker.Default(b)
	seconds := map[string]float64{}
	timed := func(name string, f func()) {
		start := time.Now()
		f()
		seconds[name] += time.Since(start).Seconds()
		time.Sleep(settle)
	}
	for b.Loop() {
		ours := order{Library: "zukhruf", Labels: map[string]string{"suite": run.RandomID()}} // a server that is not there yet
		timed("cold", func() { ours.runPackages(b) })
		timed("warm", func() { ours.runPackages(b) })
		last := postgres.New(b, postgres.Options{Labels: ours.Labels})
		check(b, last.Cleanup(b.Context()))
		time.Sleep(settle)
		check(b, (*engine.Engine)(e).RemoveContainer(b.Context(), last.ContainerID))

		peer := order{Library: "pgtestdb"}
		timed("pgtestdb-cold", func() { peer.Server = pgtestdbServer(b); peer.runPackages(b) })
		timed("pgtestdb-warm", func() { peer.runPackages(b) })
		timed("testcontainers", func() { order{Library: "testcontainers", Labels: e.Defaults().Labels}.runPackages(b) })
	}
	for name, total := range seconds {
		b.ReportMetric(total/float64(b.N), name+"-s")
	}
}

func (o order) runPackages(b *testing.B) {
	text, err := json.Marshal(o)
	check(b, err)
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	var all sync.WaitGroup
	for range suitePackages {
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			process := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkSuite$", "-test.benchtime=1x")
			process.Env = append(os.Environ(), orderVariable+"="+string(text), "TESTCONTAINERS_RYUK_DISABLED=true")
			if output, err := process.CombinedOutput(); err != nil {
				b.Errorf("%s: %v\n%s", o.Library, err, output)
			}
		})
	}
	all.Wait()
}

func (o order) fixture(b *testing.B) fixture {
	switch o.Library {
	case "zukhruf":
		migrations := schema.Files(suiteWorkload.Files())
		return func(t testing.TB) *sql.DB {
			return postgres.New(t, postgres.Options{Schema: migrations, Labels: o.Labels}).DB
		}
	case "pgtestdb":
		return func(t testing.TB) *sql.DB { return pgtestdb.New(t, o.Server, hashed{migrator{suiteWorkload}, "suite"}) }
	}
	server, err := tcpostgres.Run(b.Context(), postgres.DefaultImage, tcpostgres.BasicWaitStrategies(), tcpostgres.WithDatabase("app"),
		tcpostgres.WithSQLDriver("pgx"), testcontainers.WithLabels(o.Labels), testcontainers.WithLogger(log.New(io.Discard, "", 0)))
	testcontainers.CleanupContainer(b, server, testcontainers.StopTimeout(0))
	check(b, err)
	open := func() *sql.DB {
		db, err := sql.Open("pgx", server.MustConnectionString(b.Context(), "sslmode=disable"))
		check(b, err)
		return db
	}
	db := open()
	check(b, errors.Join(migrator{suiteWorkload}.Migrate(b.Context(), db, pgtestdb.Config{}), db.Close(), server.Snapshot(b.Context())))
	return func(t testing.TB) *sql.DB {
		db := open()
		t.Cleanup(func() { check(t, errors.Join(db.Close(), server.Restore(b.Context()))) })
		return db
	}
}
