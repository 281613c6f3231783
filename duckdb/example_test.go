package duckdb_test

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/duckdb"
	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func ExampleNew() {
	exampletest.Run(func(t testing.TB) {
		db := duckdb.New(t, duckdb.Options{Schema: schema.SQL("CREATE TABLE sales AS FROM range(1, 6) AS r (amount)")})
		fmt.Println(db.Query(t.Context(), "SELECT avg(amount) AS mean FROM sales"))
	})
	// Output: [map[mean:3]] <nil>
}
