package database_test

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/exampletest"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

func ExampleHandle_Query() {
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
