//go:build engine

package mysql_test

import (
	"database/sql"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/mysql"
)

func TestLeasing(t *testing.T) {
	leasetest.Run(t, leasetest.Subject{
		New:       func(t testing.TB, o leasetest.Options) *database.Handle { return mysql.New(t, mysql.Options(o)) },
		Start:     func(t testing.TB, o leasetest.Options) *database.Handle { return mysql.Start(t, mysql.Options(o)) },
		Open:      func(dsn string) (*sql.DB, error) { return sql.Open("mysql", dsn) },
		Syntax:    sqlscript.MySQL,
		Admin:     "root",
		Databases: "SHOW DATABASES",
		Templates: true,
		// MariaDB shares its code, and starts several times faster.
		SlowToStart: true,
	})
}
