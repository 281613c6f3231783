package schema_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/exampletest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

func ExampleFiles() {
	// The folder holds two goose migrations.
	migrations := schema.Files(os.DirFS("testdata/embedded"))

	exampletest.Run(func(t testing.TB) {
		db := sqlite.New(t, sqlite.Options{Schema: migrations})
		fmt.Println(db.Query(t.Context(), "SELECT name FROM fruit"))
	})
	// Output: [map[name:fig]] <nil>
}

func ExampleSteps() {
	seeded := schema.Steps(
		schema.SQL("CREATE TABLE fruit (name TEXT)"),
		schema.Func(func(ctx context.Context, db *database.Handle) error {
			_, err := db.DB.ExecContext(ctx, "INSERT INTO fruit VALUES (?)", "plum")
			return err
		}),
	)

	exampletest.Run(func(t testing.TB) {
		db := sqlite.New(t, sqlite.Options{Schema: seeded})
		fmt.Println(db.Query(t.Context(), "SELECT name FROM fruit"))
	})
	// Output: [map[name:plum]] <nil>
}
