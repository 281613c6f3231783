package report_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/duckdb"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestTheDatabaseIsMigrated(t *testing.T) {
	db := duckdb.New(t, duckdb.Options{Schema: schema.SQL("CREATE TABLE orders AS SELECT 42 AS total")})
	var total int
	if err := db.DB.QueryRowContext(t.Context(), "SELECT total FROM orders").Scan(&total); total != 42 {
		t.Errorf("total = %d, %v; want 42", total, err)
	}
}
