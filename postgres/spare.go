package postgres

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// Preconnect opens a spare's first connection, unless spares allow none. The
// connection is unusable if it may have started with settings from ALTER ROLE:
// another test may set one and then reset it, and the session would keep it.
func (a *admin) Preconnect(ctx context.Context, l sqldb.Lease, db *sql.DB) (usable bool, err error) {
	if a.closesSpares {
		return true, nil
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return false, fmt.Errorf("connecting to database %s: %w", l.Name, err)
	}
	defer conn.Close()
	// pg_db_role_setting is an empty file until something is set, and does not
	// shrink until a vacuum. While it is empty, the second query can be skipped.
	var everSet, set bool
	err = a.db.QueryRowContext(ctx, `SELECT pg_relation_size('pg_db_role_setting') > 0,
		EXISTS (SELECT FROM pg_db_role_setting WHERE setdatabase = 0 AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user)))`).Scan(&everSet, &set)
	if err == nil && everSet && !set {
		err = conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_catalog.pg_settings WHERE source IN ('global', 'user'))").Scan(&set)
	}
	return !set, err
}

// sparesUntouched reports whether we must stay out of a spare until a test
// takes it. That is always so on an existing server, where the process that
// made the spare may have closed it to connections.
func (a *admin) sparesUntouched() bool { return a.closesSpares || a.server.Existing }

// Begin lets the test connect to a spare that was closed, and does the renaming
// that Clone had to put off.
func (a *admin) Begin(ctx context.Context, l sqldb.Lease) error {
	if !a.sparesUntouched() || l.Template == "" {
		return nil
	}
	err := a.exec(ctx, `DO $$ BEGIN IF NOT (SELECT datallowconn FROM pg_database WHERE datname = `+literal(l.Name)+`) THEN
		ALTER DATABASE `+ident(l.Name)+` ALLOW_CONNECTIONS true; END IF; END $$`)
	if err != nil {
		return err
	}
	return a.rename(ctx, l.Template, l.Name)
}
