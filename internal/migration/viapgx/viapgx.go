// Package viapgx is the part of applying a schema to Postgres that needs pgx.
package viapgx

import (
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
)

// Dialect applies a schema to a handle whose pools come from pgx's stdlib package.
var Dialect = migration.Dialect{Syntax: sqlscript.Postgres}
