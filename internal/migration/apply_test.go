package migration_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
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

// connector keeps a pool's closing apart from a connection's.
type connector struct{ driver.Connector }

func (r *recorder) Close() error {
	r.events = append(r.events, "(close)")
	return nil
}

// Templates outlive a release, so a change here needs a new keyVersion.
func TestWhatEachDialectIsSent(t *testing.T) {
	t.Parallel()
	const mixed = "CREATE a; INSERT b; INSERT c; DELETE d; CREATE e"
	for _, c := range []struct {
		syntax       sqlscript.Syntax
		script, want string
	}{
		{sqlscript.Postgres, mixed, "CREATE a|BEGIN|INSERT b+INSERT c|DELETE d|COMMIT|CREATE e"},
		{sqlscript.Postgres, "-- +goose Up\n" + mixed, "BEGIN|CREATE a|INSERT b+INSERT c|DELETE d|CREATE e|COMMIT"},
		{sqlscript.Postgres, "-- no-transaction\n" + mixed, "CREATE a|INSERT b|INSERT c|DELETE d|CREATE e"},
		{sqlscript.Postgres, "-- +goose Up\n-- +goose StatementBegin\nINSERT a; INSERT b;\n-- +goose StatementEnd\nINSERT c", "BEGIN|INSERT a; INSERT b;|INSERT c|COMMIT"},
		{sqlscript.MySQL, mixed, "CREATE a|BEGIN|INSERT b+INSERT c|DELETE d|COMMIT|CREATE e|COMMIT"},
		{sqlscript.SQLite, mixed, "BEGIN|CREATE a|INSERT b+INSERT c|DELETE d|CREATE e|COMMIT"},
		{sqlscript.DuckDB, mixed, "CREATE a|BEGIN|INSERT b+INSERT c|COMMIT|DELETE d|CREATE e"},
		{sqlscript.ClickHouse, mixed, "CREATE a|INSERT b|INSERT c|DELETE d|CREATE e"},
		{sqlscript.SQLServer, "CREATE a; INSERT b\nGO\nBEGIN c END", "CREATE a; INSERT b|BEGIN c END"},
		{sqlscript.SQLServer, "BEGIN TRAN\nGO\nINSERT b", "BEGIN TRAN|INSERT b|WHILE @@TRANCOUNT > 0 COMMIT"},
	} {
		r := &recorder{}
		h, err := handle.New(handle.Driver{Open: func(string) (*sql.DB, error) { return sql.OpenDB(connector{r}), nil }}, database.Handle{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer handle.Close(h)
		plan, err := migration.SQL(c.script).Plan()
		if err != nil {
			t.Fatal(err)
		}
		together := func(ctx context.Context, conn *sql.Conn, statements []string) (int, error) {
			return migration.ExecEach(ctx, conn, []string{strings.Join(statements, "+")})
		}
		err = plan.Apply(t.Context(), h, migration.Dialect{Syntax: c.syntax, Exec: together})
		if got, want := strings.Join(r.events, "|"), "(open)|"+c.want+"|(close)"; err != nil || got != want {
			t.Errorf("syntax %d, %q: %v\n got %s\nwant %s", c.syntax, c.script, err, got, want)
		}
	}
}
