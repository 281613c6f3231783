package migrators_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/golang-migrate/migrate/v4"
	migratedb "github.com/golang-migrate/migrate/v4/database"
	migratesqlite "github.com/golang-migrate/migrate/v4/database/sqlite"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	tern "github.com/jackc/tern/v2/migrate"
	"github.com/pressly/goose/v3"
	sqlmigrate "github.com/rubenv/sql-migrate"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

// A dialect is a database, as the tools and these tests need it.
type dialect struct {
	name, driver string // the first is what goose and sql-migrate call it
	new          func(testing.TB, schema.Schema) *database.Handle
	forMigrate   func(*sql.DB) (migratedb.Driver, error)
	// dump returns the definitions and the rows of all tables.
	dump func(testing.TB, *database.Handle) string
}

// A tool is a real migration tool, with a folder of its own.
type tool struct {
	name  string
	files map[string]string
	// up migrates as a service does when it starts, and returns whether it applied anything.
	up func(ctx context.Context, d dialect, db *sql.DB, dsn string, fsys fs.FS) (applied bool, err error)
}

// In each folder, a file copies the version table, to show what that holds while it runs.
const (
	createFruit = "CREATE TABLE fruit (name varchar(20));\n"
	insertFig   = "INSERT INTO fruit VALUES ('fig');\n"
	dropFruit   = "DROP TABLE fruit;\n"
)

var tools = []tool{
	{"golang-migrate", map[string]string{
		"0001_a.up.sql": createFruit, "0001_a.down.sql": dropFruit,
		"0002_b.up.sql": "CREATE TABLE seen AS SELECT * FROM schema_migrations; ALTER TABLE schema_migrations ADD COLUMN note varchar(9);",
		"10_c.up.sql":   insertFig, "old/3_d.up.sql": dropFruit,
	}, func(_ context.Context, d dialect, db *sql.DB, _ string, fsys fs.FS) (bool, error) {
		source, err := iofs.New(fsys, ".")
		if err != nil {
			return false, err
		}
		target, err := d.forMigrate(db)
		if err != nil {
			return false, err
		}
		defer target.Close()
		m, err := migrate.NewWithInstance("iofs", source, d.name, target)
		if err != nil {
			return false, err
		}
		if err = m.Up(); errors.Is(err, migrate.ErrNoChange) {
			return false, nil
		}
		return true, err
	}},
	{"goose", map[string]string{
		"00001_a.sql":          "-- +goose Up\n" + createFruit + "-- +goose Down\n" + dropFruit,
		"00002_b.sql":          "-- +goose Up\nCREATE TABLE seen AS SELECT version_id FROM goose_db_version;\n",
		"10_empty.sql":         "-- +goose Up\n",
		"20240101120000_c.sql": "-- +goose Up\n" + insertFig, "old/3_d.sql": "-- +goose Up\n" + dropFruit,
	}, func(ctx context.Context, d dialect, db *sql.DB, _ string, fsys fs.FS) (bool, error) {
		provider, err := goose.NewProvider(goose.Dialect(d.name), db, fsys, goose.WithDisableGlobalRegistry(true))
		if err != nil {
			return false, err
		}
		results, err := provider.Up(ctx)
		return len(results) > 0, err
	}},
	{"sql-migrate", map[string]string{
		"2-a.sql":         "-- +migrate Up\n" + createFruit + "-- +migrate Down\n" + dropFruit,
		`2-it's \ é.sql`:  "-- +migrate Up\n" + insertFig,
		"10.10-first.sql": "-- +migrate Up\n", "10.2-second.sql": "-- +migrate Up\n",
		"last.sql": "-- +migrate Up\nCREATE TABLE seen AS SELECT length(id) AS n FROM gorp_migrations;\n", "old/3-d.sql": "-- +migrate Up\n" + dropFruit,
	}, func(ctx context.Context, d dialect, db *sql.DB, _ string, fsys fs.FS) (bool, error) {
		count, err := sqlmigrate.ExecContext(ctx, db, d.name, sqlmigrate.HttpFileSystemMigrationSource{FileSystem: http.FS(fsys)}, sqlmigrate.Up)
		return count > 0, err
	}},
	{"tern", map[string]string{
		"001_a.sql": createFruit + "---- create above / drop below ----\n" + dropFruit,
		"002_b.sql": "CREATE TABLE seen AS SELECT * FROM schema_version;",
		"003_c.sql": insertFig, "shared/d.sql": dropFruit,
	}, func(ctx context.Context, _ dialect, _ *sql.DB, dsn string, fsys fs.FS) (applied bool, err error) {
		conn, err := pgx.Connect(ctx, dsn)
		if err != nil {
			return false, err
		}
		defer conn.Close(ctx)
		m, err := tern.NewMigrator(ctx, conn, "public.schema_version")
		if err != nil {
			return false, err
		}
		if err := m.LoadMigrations(fsys); err != nil {
			return false, err
		}
		m.OnStart = func(int32, string, string, string) { applied = true }
		err = m.Migrate(ctx)
		return applied, err
	}},
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[\d.]*(?: ?[+-]\d+(?: [A-Z+\d-]+)?)?`)

// compareWithTools holds Files to what each tool makes of its own folder, and
// then starts the tool on the database that Files has made.
func compareWithTools(t *testing.T, d dialect) {
	for _, tool := range tools {
		if tool.name == "tern" && d.name != "postgres" {
			continue
		}
		t.Run(tool.name, func(t *testing.T) {
			t.Parallel()
			fsys := fstest.MapFS{}
			for name, content := range tool.files {
				fsys[name] = &fstest.MapFile{Data: []byte(content)}
			}
			migrateAndDump := func(h *database.Handle, wantApplied bool) string {
				db, err := sql.Open(d.driver, h.DSN)
				if err != nil {
					t.Fatal(err)
				}
				defer db.Close()
				if applied, err := tool.up(t.Context(), d, db, h.DSN, fsys); err != nil || applied != wantApplied {
					t.Fatalf("the tool applied migrations: %v, want %v; its error: %v", applied, wantApplied, err)
				}
				return timestamp.ReplaceAllString(d.dump(t, h), "a time")
			}
			want := migrateAndDump(d.new(t, schema.Schema{}), true)
			if !strings.Contains(want, "fig") {
				t.Fatalf("the dump has no rows:\n%s", want)
			}
			if diff := cmp.Diff(want, migrateAndDump(d.new(t, schema.Files(fsys)), false)); diff != "" {
				t.Errorf("(-tool +Files):\n%s", diff)
			}
		})
	}
}

// dumpByQueries lists the tables with a query whose column is called name, and
// gives the results of the other queries for each of them.
func dumpByQueries(tables string, queries ...string) func(testing.TB, *database.Handle) string {
	return func(t testing.TB, h *database.Handle) string {
		t.Helper()
		ask := func(query string) []map[string]any {
			rows, err := h.Query(t.Context(), query)
			if err != nil {
				t.Fatalf("%s: %v", query, err)
			}
			return rows
		}
		var dump strings.Builder
		for _, table := range ask(tables) {
			for _, query := range queries {
				fmt.Fprintln(&dump, table["name"], ask(fmt.Sprintf(query, table["name"])))
			}
		}
		return dump.String()
	}
}

func TestEachToolFindsItsOwnDatabaseOnSQLite(t *testing.T) {
	t.Parallel()
	compareWithTools(t, dialect{
		name: "sqlite3", driver: "sqlite",
		new: func(t testing.TB, s schema.Schema) *database.Handle { return sqlite.New(t, sqlite.Options{Schema: s}) },
		forMigrate: func(db *sql.DB) (migratedb.Driver, error) {
			return migratesqlite.WithInstance(db, &migratesqlite.Config{})
		},
		dump: dumpByQueries("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name",
			"PRAGMA table_info(%s)", "PRAGMA index_list(%s)", "SELECT * FROM %s"),
	})
}
