package migrators_test

import (
	"context"
	"database/sql"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pressly/goose/v3"

	"github.com/zukhruf-testing/zukhruf/compat/migrators"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

func TestGooseRunsSQLAndGoMigrationsForEachFreshDatabase(t *testing.T) {
	goose.AddNamedMigrationContext("2_seed.go", func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO fruit VALUES ('fig')")
		return err
	}, nil)
	t.Cleanup(goose.ResetGlobalMigrations)
	migrations := migrators.Goose(goose.DialectSQLite3, fstest.MapFS{
		"1_fruit.sql": {Data: []byte("-- +goose Up\nCREATE TABLE fruit (name TEXT);\n-- +goose Down\nDROP TABLE fruit;\n")},
	})
	for range 2 {
		db := sqlite.New(t, sqlite.Options{Schema: migrations})
		rows, err := db.Query(t.Context(), "DELETE FROM fruit RETURNING name")
		if err != nil || len(rows) != 1 || rows[0]["name"] != "fig" {
			t.Errorf("got %v, %v, want one fig", rows, err)
		}
	}
}

func TestTheManualShowsTheTestedCode(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("migrators.go")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/migrations.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, function := range strings.Split(string(source), "\nfunc ")[1:] {
		function, _, _ = strings.Cut(function, "\n}")
		if !strings.Contains(string(manual), function) {
			t.Errorf("docs/migrations.md does not show func %s", function)
		}
	}
}
