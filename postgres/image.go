package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
)

// imageSuffix is added to the name of the ledger's database to name the image
// copy.
const imageSuffix = "_init"

// imageCopy names the database that every schema starts from on a shared
// server. It is a copy of the server's first database as the image's init
// scripts left it. The original would not do, because tests and background
// workers can change it.
func (a *admin) imageCopy() string { return ledger.DatabaseName(a.server.Login.User) + imageSuffix }

// copyImage makes the image copy, and then the ledger's table. Because of that
// order, a process that finds the table knows that the copy is complete.
func (a *admin) copyImage(ctx context.Context) error {
	if _, err := a.lockConn.ExecContext(ctx, "SELECT pg_advisory_lock(0, 1)"); err != nil {
		return err
	}
	defer a.lockConn.ExecContext(ctx, "SELECT pg_advisory_unlock(0, 1)") //nolint:errcheck // the lock also ends with the session
	var done bool
	if err := a.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'ledger')").Scan(&done); err != nil || done {
		return err
	}
	source := a.server.Login.Name
	err := async.Timebox(ctx, func(ctx context.Context) error {
		// A database with sessions cannot be copied. End extensions' workers, which
		// would never leave. Other processes' readiness checks leave by themselves.
		err := a.exec(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type <> 'client backend' AND datname = "+literal(source))
		if err == nil {
			err = a.exec(ctx, "DROP DATABASE IF EXISTS "+ident(a.imageCopy())) // half made by a process that died
		}
		if err == nil {
			err = a.copyDatabase(ctx, source, a.imageCopy(), refuseConnections)
		}
		if code(err) == objectInUse {
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: -1, Attempts: 4, Interval: time.Millisecond})
	if err == nil {
		err = a.copyAttributes(ctx, source, a.imageCopy())
	}
	if err != nil {
		return fmt.Errorf("copying what the image made in database %s: %w", source, err)
	}
	return a.exec(ctx, createLedger)
}

// redirectLoopbacks has the foreign servers that the image pointed at its first
// database point at the new database name, which stands in for that one.
func (a *admin) redirectLoopbacks(ctx context.Context, name string) error {
	conn, err := dialWritable(ctx, a.server, name)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT format('ALTER SERVER %I OPTIONS (SET dbname %L)', srvname, current_database()) FROM pg_foreign_server
		WHERE 'dbname=' || $1 = ANY(srvoptions) AND NOT EXISTS (SELECT FROM pg_options_to_table(srvoptions)
			WHERE option_name IN ('host', 'hostaddr') AND option_value !~ '^(localhost|127\..*|::1|/.*|)$')`, a.server.Login.Name) // the rows report any error
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err == nil && len(statements) > 0 {
		_, err = conn.Exec(ctx, withoutEventTriggers+scriptFor(name, statements))
	}
	return err
}

// copyChangesToFirstDatabase gives a template the settings and grants that its
// schema gave to the server's first database by name, as in ALTER DATABASE postgres
// SET. Under Start, that is the test's own database.
func (a *admin) copyChangesToFirstDatabase(ctx context.Context, template string) error {
	before, err := sqlrows.Column(ctx, a.db, selectAttributes, a.imageCopy(), template)
	if err != nil {
		return err
	}
	now, err := sqlrows.Column(ctx, a.db, selectAttributes, a.server.Login.Name, template)
	added := slices.DeleteFunc(now, func(statement string) bool { return slices.Contains(before, statement) })
	if err != nil || len(added) == 0 {
		return err
	}
	return a.exec(ctx, scriptFor(template, added))
}
