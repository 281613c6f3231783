//go:build engine

package clickhouse_test

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func ExampleNew() {
	exampletest.Run(func(t testing.TB) {
		db := clickhouse.New(t, clickhouse.Options{
			Image: "clickhouse:lts",
			Schema: schema.SQL(`
				CREATE TABLE visits (id UInt64) ENGINE = MergeTree ORDER BY id;
				INSERT INTO visits SELECT number AS id FROM numbers(1000)`),
		})
		fmt.Println(db.Query(t.Context(), "SELECT count() AS visits FROM visits"))
	})
	// Output: [map[visits:1000]] <nil>
}
