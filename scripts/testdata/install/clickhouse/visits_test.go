package visits_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var visits = schema.SQL(`
CREATE TABLE visits (page String) ENGINE = Memory;
INSERT INTO visits SELECT '/';
`)

func TestTheDatabaseIsMigrated(t *testing.T) {
	db := clickhouse.New(t, clickhouse.Options{Image: "clickhouse:lts", Schema: visits})
	var page string
	if err := db.DB.QueryRowContext(t.Context(), "SELECT page FROM visits").Scan(&page); page != "/" {
		t.Errorf("page = %q, %v; want /", page, err)
	}
}
