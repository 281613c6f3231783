package sqlite_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/exampletest"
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

func ExampleWriteLock() {
	exampletest.Run(func(t testing.TB) {
		db := sqlite.New(t, sqlite.Options{Schema: migrations, Pragmas: map[string]string{"busy_timeout": "0"}})
		sqlite.WriteLock(t, db.Path, time.Minute)

		_, err := db.DB.Exec("DELETE FROM items")
		fmt.Println(err)
	})
	// Output: database is locked (5) (SQLITE_BUSY)
}
