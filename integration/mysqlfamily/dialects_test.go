//go:build engine

package mysqlfamily_test

import (
	"context"
	"database/sql"
	"os"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// A dialect is one of the two public packages. Their options have the same fields.
type dialect struct {
	name       string
	New, Start func(testing.TB, mysql.Options) *database.Handle
}

var dialects = []dialect{
	{"mysql", mysql.New, mysql.Start},
	{
		"mariadb",
		func(t testing.TB, o mysql.Options) *database.Handle { return mariadb.New(t, mariadb.Options(o)) },
		func(t testing.TB, o mysql.Options) *database.Handle { return mariadb.Start(t, mariadb.Options(o)) },
	},
}

// onBoth runs test on MySQL and on MariaDB.
func onBoth(t *testing.T, test func(*testing.T, dialect)) {
	t.Parallel()
	for _, d := range dialects {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			test(t, d)
		})
	}
}

func script(t *testing.T, name string) schema.Schema {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".sql")
	if err != nil {
		t.Fatal(err)
	}
	return schema.SQL(string(text))
}

type executor interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

func exec(t *testing.T, db executor, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

func value(t *testing.T, db *sql.DB, query string, args ...any) string {
	t.Helper()
	var got sql.NullString
	if err := db.QueryRowContext(t.Context(), query, args...).Scan(&got); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return got.String
}

// connect opens a pool that the fixture knows nothing of, and that lasts as long as t.
func connect(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	config, err := driver.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	config.Logger = &driver.NopLogger{}
	connector, err := driver.NewConnector(config)
	if err != nil {
		t.Fatal(err)
	}
	db := sql.OpenDB(connector)
	t.Cleanup(func() { db.Close() })
	return db
}

func cleanup(t *testing.T, h *database.Handle) {
	t.Helper()
	if err := h.Cleanup(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// private returns a shared server that no other test uses, and that ends with t.
func private(t *testing.T, d dialect) *leasetest.Server {
	return leasetest.Subject{
		New: func(t testing.TB, o leasetest.Options) *database.Handle { return d.New(t, mysql.Options(o)) },
	}.Private(t)
}

// privateOptions are those of a private server, with a random password.
func privateOptions(server *leasetest.Server) mysql.Options {
	return mysql.Options{Image: server.Image, Labels: server.Options(schema.Schema{}).Labels}
}

// inServer returns what a shell command prints in the server's container.
func inServer(t *testing.T, h *database.Handle, command string) string {
	t.Helper()
	var output strings.Builder
	wait, err := engine.Of(docker.Default(t)).Exec(t.Context(), h.ContainerID, engine.Command{Args: []string{"sh", "-c", command}, Stdout: &output, Stderr: &output})
	expect.NoError(t, err)
	if code, err := wait(); code != 0 || err != nil {
		t.Fatalf("%s: exit code %d, %v: %s", command, code, err, &output)
	}
	return strings.TrimSpace(output.String())
}
