// Package viamysql is the part of applying a schema to MySQL or MariaDB that
// needs their driver.
package viamysql

import (
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
)

// Dialect applies a schema to a handle whose DSN is go-sql-driver/mysql's. The
// DSN need not allow multiple statements.
var Dialect = migration.Dialect{Syntax: sqlscript.MySQL}
