//go:build engine

package dbbench_test

import (
	"cmp"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	tcpostgres "github.com/testcontainers/testcontainers-go/modules/postgres"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const (
	// sideVariable tells a child process of BenchmarkFirstTest which library to time.
	sideVariable = "DBBENCH_SIDE"
	// imageVariable is the start of the variables that choose other images, such as
	// DBBENCH_IMAGE_MYSQL.
	imageVariable = "DBBENCH_IMAGE_"
)

var childTime = regexp.MustCompile(`first test: (\S+) (\S+)`)

// A firstTest is how each library gives a test its database on one kind of server.
type firstTest struct {
	name, image string
	syntax      sqlscript.Syntax
	ours        func(t testing.TB, image string, s schema.Schema, labels map[string]string) *database.Handle
	theirs      func(t testing.TB, image string) *sql.DB // not yet migrated
}

var firstTests = []firstTest{
	{
		name: "postgres", image: postgres.DefaultImage, syntax: sqlscript.Postgres, theirs: postgresContainer,
		ours: func(t testing.TB, image string, s schema.Schema, labels map[string]string) *database.Handle {
			return postgres.New(t, postgres.Options{Image: image, Schema: s, Labels: labels})
		},
	},
	{
		name: "mysql", image: "mysql:lts", syntax: sqlscript.MySQL, theirs: mysqlContainer,
		ours: func(t testing.TB, image string, s schema.Schema, labels map[string]string) *database.Handle {
			return mysql.New(t, mysql.Options{Image: image, Schema: s, Labels: labels})
		},
	},
	{
		name: "mariadb", image: "mariadb:lts", syntax: sqlscript.MySQL, theirs: mysqlContainer,
		ours: func(t testing.TB, image string, s schema.Schema, labels map[string]string) *database.Handle {
			return mariadb.New(t, mariadb.Options{Image: image, Schema: s, Labels: labels})
		},
	},
}

// BenchmarkFirstTest times the first test on an engine that has the image and
// nothing else, from the acquisition to the end of its cleanup. The schema has 40
// tables. Each test runs in a new process. testcontainers-go is spared the start
// of its reaper's container, unless TESTCONTAINERS_RYUK_DISABLED is set to false.
//
// The peer's cleanup stops its server, and ours leaves the server running for the
// next test. So x-peer-before-cleanup gives the ratio without either cleanup.
func BenchmarkFirstTest(b *testing.B) {
	for _, first := range firstTests {
		b.Run(first.name, func(b *testing.B) {
			if side := os.Getenv(sideVariable); side != "" {
				took := first.run(b, side)
				fmt.Println("first test:", took.beforeCleanup, took.whole)
				return
			}
			var ours, theirs firstTimes
			for b.Loop() {
				ours.add(first.inChild(b, "zukhruf"))
				theirs.add(first.inChild(b, "testcontainers"))
			}
			b.ReportMetric(float64(ours.whole)/float64(b.N), "ns/op")
			b.ReportMetric(theirs.whole.Seconds()*1e3/float64(b.N), "peer-ms")
			b.ReportMetric(float64(theirs.whole)/float64(ours.whole), "x-peer")
			b.ReportMetric(float64(theirs.beforeCleanup)/float64(ours.beforeCleanup), "x-peer-before-cleanup")
		})
	}
}

// firstTimes is how long a first test took, without its cleanup and with it.
type firstTimes struct{ beforeCleanup, whole time.Duration }

func (t *firstTimes) add(other firstTimes) {
	t.beforeCleanup += other.beforeCleanup
	t.whole += other.whole
}

func (f firstTest) inChild(b *testing.B, side string) firstTimes {
	child := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkFirstTest$/^"+f.name+"$", "-test.benchtime=1x")
	// Each child gets a session of its own, so that it does not find the reaper of the one before.
	child.Env = append([]string{"TESTCONTAINERS_RYUK_DISABLED=true"}, os.Environ()...)
	child.Env = append(child.Env, sideVariable+"="+side, "TESTCONTAINERS_SESSION_ID="+strings.ToLower(rand.Text()))
	output, err := child.CombinedOutput()
	match := childTime.FindSubmatch(output)
	if err != nil || match == nil {
		b.Fatalf("%s: %v\n%s", side, err, output)
	}
	beforeCleanup, err := time.ParseDuration(string(match[1]))
	check(b, err)
	whole, err := time.ParseDuration(string(match[2]))
	check(b, err)
	time.Sleep(settle)
	return firstTimes{beforeCleanup, whole}
}

func (f firstTest) run(b *testing.B, side string) firstTimes {
	w := workload.Workload{Syntax: f.syntax, Tables: 40}
	image := cmp.Or(os.Getenv(imageVariable+strings.ToUpper(f.name)), f.image)
	test, start := &scope{TB: b}, time.Now()
	var db *sql.DB
	if side == "zukhruf" {
		// On a new engine New creates a network. This engine may have it already.
		docker.Default(b).Network(b)
		// No server has this label, so New starts one.
		h := f.ours(test, image, schema.Files(w.Files()), map[string]string{"benchmark": rand.Text()})
		defer func() { check(b, engine.Of(docker.Default(b)).RemoveContainer(b.Context(), h.ContainerID)) }()
		db = h.DB
	} else {
		db = f.theirs(test, image)
		check(b, w.Migrate(b.Context(), db))
	}
	check(b, w.Test(b.Context(), db))
	beforeCleanup := time.Since(start)
	test.end()
	return firstTimes{beforeCleanup, time.Since(start)}
}

var quiet = testcontainers.WithLogger(log.New(io.Discard, "", 0))

func postgresContainer(t testing.TB, image string) *sql.DB {
	server, err := tcpostgres.Run(t.Context(), image, tcpostgres.BasicWaitStrategies(), quiet)
	testcontainers.CleanupContainer(t, server)
	check(t, err)
	return open(t, "pgx", server.MustConnectionString(t.Context(), "sslmode=disable"))
}

// mysqlContainer does what testcontainers' MySQL and MariaDB modules do by default.
// They cannot be used themselves, because the log line that they wait for has the
// name of the vendor's build.
func mysqlContainer(t testing.TB, image string) *sql.DB {
	server, err := testcontainers.Run(t.Context(), image, quiet,
		testcontainers.WithEnv(map[string]string{"MYSQL_ROOT_PASSWORD": "test", "MYSQL_USER": "test", "MYSQL_PASSWORD": "test", "MYSQL_DATABASE": "test"}),
		testcontainers.WithExposedPorts("3306/tcp", "33060/tcp"),
		testcontainers.WithWaitStrategy(wait.ForLog("port: 3306 ")))
	testcontainers.CleanupContainer(t, server)
	check(t, err)
	addr, err := server.PortEndpoint(t.Context(), "3306/tcp", "")
	check(t, err)
	return open(t, "mysql", "test:test@tcp("+addr+")/test?multiStatements=true")
}

func open(t testing.TB, driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}
