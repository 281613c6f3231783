//go:build engine && unix

package localbench

import (
	"bytes"
	"database/sql"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
	"github.com/zukhruf-testing/zukhruf/internal/sys/freeport"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/localtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var (
	work = workload.Workload{Syntax: sqlscript.Postgres, Tables: 60, Rows: 20}

	library = flag.String("library", "zukhruf", "the library that TestTenTests uses: zukhruf, embedded or embedded-once")
)

// BenchmarkColdPackage times a test binary with ten tests, from its start to its exit, with
// no server running and nothing cached. It needs root, and runs both libraries as an
// ordinary user, since embedded-postgres cannot run as root. Both keep their data on the
// same file system. That library is run in two ways: with a server for each test, and with
// one server on which each test creates and migrates a database.
func BenchmarkColdPackage(b *testing.B) {
	took := map[string]time.Duration{}
	for b.Loop() {
		for _, name := range []string{"zukhruf", "embedded", "embedded-once"} {
			cmd := leasetest.LocalCommand(b, "daemon", "-test.run=^TestTenTests$", "-library="+name)
			began := time.Now()
			if output, err := cmd.CombinedOutput(); err != nil || !bytes.HasPrefix(output, []byte("PASS")) {
				b.Fatalf("%s: %v\n%s", name, err, output)
			}
			took[name] += time.Since(began)
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, total := range took {
		b.ReportMetric(total.Seconds()/float64(b.N), name+"-s")
	}
	b.ReportMetric(took["embedded"].Seconds()/took["zukhruf"].Seconds(), "times-as-fast")
}

// BenchmarkWarmTest times one whole test on a server that is running, in a container and
// as a local process. Both have the same major version.
func BenchmarkWarmTest(b *testing.B) {
	b.Setenv(local.DirVariable, localtest.Folder(b))
	o := postgres.Options{Image: "postgres:15", Schema: schema.SQL(work.Script())}
	for _, choice := range []string{"docker", "local"} {
		b.Run(choice, func(b *testing.B) {
			b.Setenv(engine.ChoiceVariable, choice)
			test := func() {
				h := postgres.New(b, o)
				expect.NoError(b, work.Test(b.Context(), h.DB))
				expect.NoError(b, h.Cleanup(b.Context()))
			}
			for range 10 {
				test()
			}
			for b.Loop() {
				test()
			}
		})
	}
}

// TestTenTests is the package that BenchmarkColdPackage times. Run by itself, it uses a
// local engine of its own.
func TestTenTests(t *testing.T) {
	if os.Getenv(local.DirVariable) == "" {
		localtest.UseEngine(t)
	}
	var shared embedded.Config
	if *library == "embedded-once" {
		shared = startEmbedded(t)
	}
	for i := range 10 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			var db *sql.DB
			switch *library {
			case "zukhruf":
				db = postgres.New(t, postgres.Options{Schema: schema.SQL(work.Script())}).DB
			case "embedded":
				db = open(t, startEmbedded(t))
				expect.NoError(t, work.Migrate(t.Context(), db))
			default:
				name := "test" + strconv.Itoa(i)
				_, err := open(t, shared).Exec("CREATE DATABASE " + name)
				expect.NoError(t, err)
				db = open(t, shared.Database(name))
				expect.NoError(t, work.Migrate(t.Context(), db))
			}
			expect.NoError(t, work.Test(t.Context(), db))
		})
	}
}

// startEmbedded starts a server that ends with t. The library is given the installed
// programs, so it downloads nothing.
func startEmbedded(t *testing.T) embedded.Config {
	program, err := local.Postgres.Find(t.Context(), "")
	expect.NoError(t, err)
	path, err := filepath.EvalSymlinks(program.Path)
	expect.NoError(t, err)
	_, err = os.Stat(filepath.Join(filepath.Dir(path), "pg_ctl")) // without it, the library would try a download
	expect.NoError(t, err)
	port, release, err := freeport.Reserve()
	expect.NoError(t, err)
	defer release()
	dir := localtest.OpenFolder(t, os.Getenv(local.DirVariable))
	config := embedded.DefaultConfig().BinariesPath(filepath.Join(path, "..", "..")).RuntimePath(dir + "/runtime").CachePath(dir).
		Port(uint32(port)).Logger(io.Discard).StartParameters(map[string]string{"unix_socket_directories": dir, "fsync": "off"})
	server := embedded.NewDatabase(config)
	expect.NoError(t, server.Start())
	t.Cleanup(func() { expect.NoError(t, server.Stop()) })
	return config
}

func open(t *testing.T, config embedded.Config) *sql.DB {
	db, err := sql.Open("pgx", config.GetConnectionURL()+"?sslmode=disable")
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, db.Close()) })
	return db
}
