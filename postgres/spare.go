package postgres

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// Preconnect opens no connection where spares are closed. Elsewhere it checks
// that the session started with no role's settings: a test may set one and reset
// it, and the session would keep it for the next test.
func (a *admin) Preconnect(ctx context.Context, l sqldb.Lease, db *sql.DB) (usable bool, err error) {
	if a.closesSpares {
		return true, nil
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return false, fmt.Errorf("connecting to database %s: %w", l.Name, err)
	}
	defer conn.Close()
	// The catalog has no page until something is set, and keeps it until a vacuum.
	var everSet, set bool
	err = a.db.QueryRowContext(ctx, `SELECT pg_relation_size('pg_db_role_setting') > 0,
		EXISTS (SELECT FROM pg_db_role_setting WHERE setdatabase = 0 AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user)))`).Scan(&everSet, &set)
	if err == nil && everSet && !set {
		err = conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_catalog.pg_settings WHERE source IN ('global', 'user'))").Scan(&set)
	}
	return !set, err
}

// sparesUntouched reports whether no session enters a spare before its test has
// it. On an existing server, the process that made a spare may have closed it.
func (a *admin) sparesUntouched() bool { return a.closesSpares || a.server.Existing }

// Begin opens a closed spare for its test, and does what needed a session in it.
func (a *admin) Begin(ctx context.Context, l sqldb.Lease) error {
	if !a.sparesUntouched() {
		return nil
	}
	err := a.exec(ctx, `DO $$ BEGIN IF NOT (SELECT datallowconn FROM pg_database WHERE datname = `+literal(l.Name)+`) THEN
		ALTER DATABASE `+ident(l.Name)+` ALLOW_CONNECTIONS true; END IF; END $$`)
	if err != nil {
		return err
	}
	return a.rename(ctx, l.Template, l.Name)
}
