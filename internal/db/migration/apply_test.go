package migration_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A recorder is a driver and its connections. It notes what a server would see.
type recorder struct {
	driver.Conn
	events []string
}

func (r *recorder) Driver() driver.Driver { return nil }

func (r *recorder) Connect(context.Context) (driver.Conn, error) {
	r.events = append(r.events, "(open)")
	return r, nil
}

func (r *recorder) ExecContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	r.events = append(r.events, query)
	return driver.ResultNoRows, nil
}

// QueryContext answers as a database with no tables would.
func (r *recorder) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return noRows{}, nil
}

type noRows struct{}

func (noRows) Columns() []string         { return []string{"value"} }
func (noRows) Close() error              { return nil }
func (noRows) Next([]driver.Value) error { return io.EOF }

// connector keeps a pool's closing apart from a connection's.
type connector struct{ driver.Connector }

func (r *recorder) Close() error {
	r.events = append(r.events, "(close)")
	return nil
}

// Templates outlive a release, so a change to the statements or their order needs a new keyVersion.
func TestWhatEachDialectIsSent(t *testing.T) {
	t.Parallel()
	const mixed = "CREATE a; INSERT b; INSERT c; DELETE d; CREATE e"
	for _, c := range []struct {
		syntax       sqlscript.Syntax
		script, want string
	}{
		{sqlscript.Postgres, mixed, "CREATE a|BEGIN+INSERT b+INSERT c|DELETE d|COMMIT|CREATE e"},
		{sqlscript.Postgres, "-- +goose Up\n" + mixed, "BEGIN+CREATE a+INSERT b+INSERT c|DELETE d|CREATE e+COMMIT"},
		{sqlscript.Postgres, "-- +goose Up\nCREATE a; SET b; CREATE c", "BEGIN+CREATE a|SET b|CREATE c+COMMIT"},
		{sqlscript.Postgres, "-- no-transaction\n" + mixed, "CREATE a|INSERT b|INSERT c|DELETE d|CREATE e"},
		{sqlscript.Postgres, "-- +goose Up\n-- +goose StatementBegin\nINSERT a; INSERT b;\n-- +goose StatementEnd\nINSERT c", "BEGIN|INSERT a; INSERT b;|INSERT c+COMMIT"},
		{sqlscript.MySQL, mixed, "CREATE a|BEGIN|INSERT b+INSERT c|DELETE d|COMMIT|CREATE e|COMMIT"},
		{sqlscript.SQLite, mixed, "BEGIN|CREATE a|INSERT b+INSERT c|DELETE d|CREATE e|COMMIT"},
		{sqlscript.DuckDB, mixed, "CREATE a|BEGIN|INSERT b+INSERT c|COMMIT|DELETE d|CREATE e"},
		{sqlscript.ClickHouse, mixed, "CREATE a|INSERT b|INSERT c|DELETE d|CREATE e"},
		{sqlscript.SQLServer, "CREATE a; INSERT b\nGO\nBEGIN c END", "CREATE a; INSERT b|BEGIN c END"},
		{sqlscript.SQLServer, "BEGIN TRAN\nGO\nINSERT b", "BEGIN TRAN|INSERT b|WHILE @@TRANCOUNT > 0 COMMIT"},
	} {
		if got, want := sent(t, c.syntax, migration.SQL(c.script)), "(open)|"+c.want+"|(close)"; got != want {
			t.Errorf("syntax %d, %q:\n got %s\nwant %s", c.syntax, c.script, got, want)
		}
	}
}

// The other databases' version tables are read by the real tools in compat/migrators.
func TestSQLServerIsSentItsVersionTableInItsOwnDialect(t *testing.T) {
	t.Parallel()
	for file, c := range map[string]struct{ content, create, insert string }{
		"7_a.up.sql": {"", "(version BIGINT PRIMARY KEY NOT NULL, dirty BIT NOT NULL);", "(version, dirty) SELECT 7 AS version, 0 AS dirty"},
		"7_a.sql":    {"-- +goose Up", "goose_db_version (id INT NOT NULL IDENTITY(1,1)", "SELECT 7 AS version_id, 1 AS is_applied"},
		"7_it's.sql": {"-- +migrate Up", "applied_at datetime2)", "SELECT N'7_it''s.sql' AS id, CURRENT_TIMESTAMP AS applied_at"},
	} {
		got := sent(t, sqlscript.SQLServer, migration.Files(fstest.MapFS{file: {Data: []byte(c.content)}}))
		if !strings.Contains(got, c.create) || !strings.Contains(got, c.insert) {
			t.Errorf("%s: got %s, want %q and %q in it", file, got, c.create, c.insert)
		}
	}
}

// After a timeout, say, nobody knows how far the server got.
func TestAFailureOfAWholeBatchNamesItsLines(t *testing.T) {
	t.Parallel()
	lost := func(context.Context, *sql.Conn, []string) (int, error) { return migration.UnknownStatement, io.EOF }
	for script, want := range map[string]string{
		"CREATE a;\nCREATE b;\nCREATE c": ":2: EOF\nin one of the statements at lines 2 to 4",
		"CREATE a;\nSET b":               ":2: EOF\nin the statement at line 2: CREATE a",
	} {
		s := migration.SQL("-- +goose Up\n" + script)
		if _, err := apply(t, migration.Dialect{Syntax: sqlscript.Postgres, Exec: lost}, s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", script, err, want)
		}
	}
}

// sent returns what a server would see of s. Statements that go together are joined by a plus.
func sent(t *testing.T, syntax sqlscript.Syntax, s migration.Schema) string {
	t.Helper()
	together := func(ctx context.Context, conn *sql.Conn, statements []string) (int, error) {
		return migration.ExecEach(ctx, conn, []string{strings.Join(statements, "+")})
	}
	events, err := apply(t, migration.Dialect{Syntax: syntax, Exec: together}, s)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(events, "|")
}

// apply applies s to a recorder, and returns its events.
func apply(t *testing.T, d migration.Dialect, s migration.Schema) ([]string, error) {
	t.Helper()
	r := &recorder{}
	h, err := database.New(database.Driver{Open: func(string) (*sql.DB, error) { return sql.OpenDB(connector{r}), nil }}, database.Handle{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer h.DB.Close()
	plan, err := s.Plan()
	if err != nil {
		t.Fatal(err)
	}
	err = plan.Apply(t.Context(), h, d)
	return r.events, err
}
