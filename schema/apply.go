package schema

import (
	"context"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// Syntax names the rules by which SQL files are split into statements.
type Syntax int

// The syntaxes. MySQL covers MariaDB.
const (
	Postgres   = Syntax(sqlscript.Postgres)
	MySQL      = Syntax(sqlscript.MySQL)
	SQLServer  = Syntax(sqlscript.SQLServer)
	SQLite     = Syntax(sqlscript.SQLite)
	DuckDB     = Syntax(sqlscript.DuckDB)
	ClickHouse = Syntax(sqlscript.ClickHouse)
)

// Apply applies the schema to an empty database. It is for a package that adds a
// dialect, with a handle from [database.New]; the built-in ones apply it for you.
//
// Each step runs on a pool of its own, so no session setting reaches db.DB. After
// an error the database is half made. COPY … FROM stdin is refused, because
// database/sql cannot send it.
func (s Schema) Apply(ctx context.Context, db *database.Handle, syntax Syntax) error {
	if syntax < Postgres || syntax > ClickHouse {
		return fmt.Errorf("schema: %d is not a Syntax", syntax)
	}
	plan, err := migration.Of(s).Plan()
	if err != nil {
		return err
	}
	return plan.Apply(ctx, db, migration.Dialect{Syntax: sqlscript.Syntax(syntax), ForeignKeysOff: syntax == SQLite})
}
