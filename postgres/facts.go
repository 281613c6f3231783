package postgres

import (
	"context"
	"database/sql"
	"regexp"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

func init() { dialect.ServeCommand() }

var facts = sqldb.Facts{
	// As in postgres:17-alpine, postgis/postgis:17-3.5 and pgvector/pgvector:0.8.0-pg17.
	Pinned:  regexp.MustCompile(`(?:^|/)(?:postgres|postgresql|postgis):(\d+)|:(?:[^/]*-)?pg(\d+)[^/]*$`),
	Version: "SHOW server_version",
	// A value can be given with a unit, or as a number of the setting's own.
	OwnUnits: true,
	Setting: func(ctx context.Context, db *sql.DB, name string) ([]string, error) {
		values := make([]string, 2)
		err := db.QueryRowContext(ctx, `SELECT value, coalesce((SELECT setting FROM pg_catalog.pg_settings WHERE lower(name) = lower($1)), value)
			FROM pg_catalog.current_setting($1, true) AS value WHERE value IS NOT NULL`, name).Scan(&values[0], &values[1])
		return values, err
	},
}
