//go:build engine

package postgres_test

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var migrations = schema.SQL(`
	CREATE TABLE items (name text);
	INSERT INTO items VALUES ('tea');`)

func ExampleNew() {
	exampletest.Run(func(t testing.TB) {
		db := postgres.New(t, postgres.Options{Schema: migrations})
		fmt.Println(db.Query(t.Context(), "SELECT name FROM items"))
	})
	// Output: [map[name:tea]] <nil>
}

func ExampleStart() {
	exampletest.Run(func(t testing.TB) {
		db := postgres.Start(t, postgres.Options{})
		fmt.Println(db.Query(t.Context(), "CREATE ROLE auditor"))
	})
	// Output: [] <nil>
}
