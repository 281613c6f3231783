//go:build engine

package clickhouse_test

import (
	"database/sql"
	"testing"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
)

var subject = leasetest.Subject{
	New: func(t testing.TB, o leasetest.Options) *database.Handle {
		return clickhouse.New(t, clickhouse.Options(o))
	},
	Start: func(t testing.TB, o leasetest.Options) *database.Handle {
		return clickhouse.Start(t, clickhouse.Options(o))
	},
	Open:      func(dsn string) (*sql.DB, error) { return sql.Open("clickhouse", dsn) },
	Syntax:    sqlscript.ClickHouse,
	Image:     image,
	Admin:     "default",
	Databases: "SELECT name FROM system.databases",
}

func TestLeasing(t *testing.T) {
	t.Parallel()
	leasetest.Run(t, subject)
}
