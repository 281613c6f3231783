package sqlserver_test

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlserver"
	"github.com/zukhruf-testing/zukhruf/sqlserver/internal/double"
)

func ExampleNew() {
	exampletest.Run(func(t testing.TB) {
		db := sqlserver.New(t, sqlserver.Options{
			// For a container, give AcceptEULA: true instead.
			URL:    existing(t, double.Faults{}),
			Schema: schema.SQL("CREATE TABLE fruit (name nvarchar(20))\nGO\nCREATE VIEW names AS SELECT name FROM fruit"),
		})
		_, err := db.DB.ExecContext(t.Context(), "INSERT fruit VALUES (@p1)", "fig")
		fmt.Println(db.User, err)
	})
	// Output: sa <nil>
}
