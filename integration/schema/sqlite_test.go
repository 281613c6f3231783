package schema_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	_ "modernc.org/sqlite"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// folder is a migrations folder: content by path.
type folder map[string]string

func (f folder) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, content := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return fsys
}

func (f folder) schema() schema.Schema { return schema.Files(f.fs()) }

// apply applies s to a new SQLite file, with no template between them.
func apply(t testing.TB, s schema.Schema) (*database.Handle, error) {
	t.Helper()
	driver := database.Driver{Open: func(dsn string) (*sql.DB, error) { return sql.Open("sqlite", dsn) }}
	dsn := filepath.Join(t.TempDir(), "db") + "?_pragma=foreign_keys(1)&_pragma=synchronous(0)"
	h, err := database.New(driver, database.Handle{DSN: dsn}, nil)
	if err != nil {
		t.Fatal(err)
	}
	acquire.Cleanup(t, "the database", h.Cleanup)
	plan, err := migration.Of(s).Plan()
	if err != nil {
		return h, err
	}
	return h, plan.Apply(t.Context(), h, migration.Dialect{Syntax: sqlscript.SQLite})
}

func mustApply(t testing.TB, s schema.Schema) *database.Handle {
	t.Helper()
	h, err := apply(t, s)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// column returns a one-column result, joined by spaces.
func column(t testing.TB, h *database.Handle, query string) string {
	t.Helper()
	rows, err := h.Query(t.Context(), query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	var values []string
	for _, row := range rows {
		for _, value := range row {
			values = append(values, fmt.Sprint(value))
		}
	}
	return strings.Join(values, " ")
}

func wantColumn(t testing.TB, h *database.Handle, query, want string) {
	t.Helper()
	if got := column(t, h, query); got != want {
		t.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}
