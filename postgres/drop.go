package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
)

// vacuumEvery is the average number of drops between vacuums of the ledger and
// the shared catalogs.
const vacuumEvery = 200

// Fence shuts the test out. It returns an error if the database has a
// replication slot or a prepared transaction, so that cleanup waits for the
// drop. Their names belong to the whole server, and the next test may want to
// use them.
func (a *admin) Fence(ctx context.Context, l sqldb.Lease) error {
	if err := a.shutOut(ctx, l.Name); err != nil || !a.hasSlotsOr2PC {
		return err
	}
	names, err := sqlrows.Column(ctx, a.db, `SELECT slot_name::text FROM pg_replication_slots WHERE database = $1
		UNION ALL SELECT gid FROM pg_prepared_xacts WHERE database = $1`, l.Name)
	if len(names) > 0 {
		return fmt.Errorf("database %s holds the server-wide names %q", l.Name, names)
	}
	return err
}

// shutOut ends a database's sessions and then forbids new ones. It goes in that
// order because a session may hold a lock on the database's catalog row. A
// session that connects in between does no harm, since no other test will get
// the database.
func (a *admin) shutOut(ctx context.Context, name string) error {
	return a.exec(ctx, "EXECUTE end_sessions("+literal(name)+"); ALTER DATABASE "+ident(name)+" ALLOW_CONNECTIONS false")
}

// endSessions terminates the sessions of the database $1, and counts them. It
// skips autovacuum workers, which have no user: the server stops those itself.
const endSessions = `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_get_activity(NULL)
WHERE usesysid IS NOT NULL AND datid = (SELECT oid FROM pg_database WHERE datname = $1)`

// endSessionsAndWait ends a database's sessions and waits until they are gone.
// The server would wait too, but in steps of 100 ms.
func (a *admin) endSessionsAndWait(ctx context.Context, name string) error {
	return async.Timebox(ctx, func(ctx context.Context) error {
		var sessions int
		if err := a.db.QueryRowContext(ctx, endSessions, name).Scan(&sessions); err != nil {
			return async.Permanent(err)
		} else if sessions > 0 {
			return fmt.Errorf("database %s still has %d sessions", name, sessions)
		}
		return nil
	}, async.Options{Timeout: 5 * time.Second, Interval: 500 * time.Microsecond, Backoff: 1.5, MaxInterval: 50 * time.Millisecond})
}

func (a *admin) Drop(ctx context.Context, name string) error {
	_ = a.endSessionsAndWait(ctx, name) // this only saves time, and the drop reports any real failure
	return a.dropIdle(ctx, name)
}

// dropIdle is Drop for a database that is unlikely to have sessions.
func (a *admin) dropIdle(ctx context.Context, name string) error {
	drop := "DROP DATABASE IF EXISTS " + ident(name) + " WITH (FORCE)"
	exec := a.execSlow
	if a.recycles { // an existing server's drop can take seconds
		exec = a.execDetached
	}
	err := exec(ctx, drop)
	if code(err) != "" && a.removeDropBlockers(ctx, name) == nil {
		err = a.execSlow(ctx, drop)
	}
	if err == nil && rand.N(vacuumEvery) == 0 && !a.server.Existing {
		err = a.exec(ctx, "VACUUM zukhruf.ledger, pg_database, pg_shdepend, pg_shdescription, pg_db_role_setting")
	}
	return err
}

// removeDropBlockers undoes what makes the server refuse a drop: the template
// flag, prepared transactions and subscriptions.
func (a *admin) removeDropBlockers(ctx context.Context, name string) error {
	if err := a.exec(ctx, "ALTER DATABASE "+ident(name)+" IS_TEMPLATE false ALLOW_CONNECTIONS true"); err != nil {
		return err
	}
	conn, err := dialWritable(ctx, a.server, name)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, selectDropBlockers) // the rows report any error
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, statement := range statements {
		_, execErr := conn.Exec(ctx, statement)
		err = errors.Join(err, execErr)
	}
	return err
}

// selectDropBlockers selects the statements that end the current database's prepared
// transactions and subscriptions.
const selectDropBlockers = `
SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts WHERE database = current_database()
UNION ALL
SELECT format(step, subname) FROM pg_subscription JOIN pg_database d ON d.oid = subdbid AND datname = current_database(),
	unnest(ARRAY['ALTER SUBSCRIPTION %I DISABLE', 'ALTER SUBSCRIPTION %I SET (slot_name = NONE)', 'DROP SUBSCRIPTION %I']) step`
