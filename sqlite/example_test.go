package sqlite_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

var migrations = schema.SQL(`
	CREATE TABLE items (name TEXT);
	INSERT INTO items VALUES ('tea');`)

func ExampleNew() {
	exampletest.Run(func(t testing.TB) {
		db := sqlite.New(t, sqlite.Options{Schema: migrations})
		fmt.Println(db.Query(t.Context(), "SELECT name FROM items"))
	})
	// Output: [map[name:tea]] <nil>
}

// Each database starts as the schema leaves it, whatever an earlier test did.
func ExampleNew_fresh() {
	orders := schema.SQL("CREATE TABLE orders (item text); INSERT INTO orders VALUES ('tea');")
	for range 2 {
		exampletest.Run(func(t testing.TB) {
			db := sqlite.New(t, sqlite.Options{Schema: orders})
			fmt.Println(db.Query(t.Context(), "DELETE FROM orders RETURNING item"))
		})
	}
	// Output:
	// [map[item:tea]] <nil>
	// [map[item:tea]] <nil>
}

func ExampleNew_files() {
	// The folder holds two goose migrations.
	migrations := schema.Files(os.DirFS("testdata/migrations"))

	exampletest.Run(func(t testing.TB) {
		db := sqlite.New(t, sqlite.Options{Schema: migrations})
		fmt.Println(db.Query(t.Context(), "SELECT name FROM fruit"))
	})
	// Output: [map[name:fig]] <nil>
}

func ExampleNew_steps() {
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

func ExampleNew_query() {
	exampletest.Run(func(t testing.TB) {
		db := sqlite.New(t, sqlite.Options{})

		rows, err := db.Query(t.Context(), "SELECT ? AS name, NULL AS note", "fig")
		if err != nil {
			t.Fatal(err)
		}
		fmt.Printf("%q %v\n", rows[0]["name"], rows[0]["note"])
	})
	// Output: "fig" <nil>
}

func ExampleWriteLock() {
	exampletest.Run(func(t testing.TB) {
		db := sqlite.New(t, sqlite.Options{Schema: migrations, Pragmas: map[string]string{"busy_timeout": "0"}})
		sqlite.WriteLock(t, db.Path, time.Minute)

		_, err := db.DB.Exec("DELETE FROM items")
		fmt.Println(err)
	})
	// Output: database is locked (5) (SQLITE_BUSY)
}
