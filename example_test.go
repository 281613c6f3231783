package zukhruf_test

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/exampletest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

// Every acquisition has this shape: it takes the test and one Options, and
// returns a ready handle that the test's end cleans up.
func Example() {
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
