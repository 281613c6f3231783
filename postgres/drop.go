package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"

	"github.com/jackc/pgx/v5"

	"github.com/zukhruf-testing/zukhruf/async"
)

// vacuumEvery is about how many drops pass between vacuums of what they churn.
const vacuumEvery = 200

// Fence has cleanup wait for the drop of a database with a replication slot or a
// prepared transaction. Their names belong to the whole server, and the next
// test may want them.
func (a *admin) Fence(ctx context.Context, l sqldb.Lease) error {
	if err := a.shut(ctx, l.Name); err != nil || !a.canPin {
		return err
	}
	names, err := sqlrows.Column(ctx, a.db, `SELECT slot_name::text FROM pg_replication_slots WHERE database = $1
		UNION ALL SELECT gid FROM pg_prepared_xacts WHERE database = $1`, l.Name)
	if len(names) > 0 {
		return fmt.Errorf("database %s holds the server-wide names %q", l.Name, names)
	}
	return err
}

// shut ends sessions first, because one may hold a lock on the database's row.
// One that slips in between reaches only a database that no test will get.
func (a *admin) shut(ctx context.Context, name string) error {
	return a.exec(ctx, strings.Replace(endSessions, "$1", literal(name), 1)+"; ALTER DATABASE "+ident(name)+" ALLOW_CONNECTIONS false")
}

// endSessions signals the sessions of the database $1, and counts them. It leaves
// autovacuum, which has no user, to the server.
const endSessions = `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_get_activity(NULL)
WHERE usesysid IS NOT NULL AND datid = (SELECT oid FROM pg_database WHERE datname = $1)`

// vacate ends a database's sessions and waits for them to go. The server would
// wait too, but in steps of 100 ms.
func (a *admin) vacate(ctx context.Context, name string) error {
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
	_ = a.vacate(ctx, name) // only to save time: the drop says what matters
	drop := "DROP DATABASE IF EXISTS " + ident(name) + " WITH (FORCE)"
	err := a.execSlow(ctx, drop)
	if code(err) != "" && a.unpin(ctx, name) == nil {
		err = a.execSlow(ctx, drop)
	}
	if err == nil && rand.N(vacuumEvery) == 0 && !a.server.Existing {
		err = a.exec(ctx, "VACUUM zukhruf.ledger, pg_database, pg_shdepend, pg_shdescription, pg_db_role_setting")
	}
	return err
}

// unpin removes what a test can leave that makes the server refuse a drop.
func (a *admin) unpin(ctx context.Context, name string) error {
	if err := a.exec(ctx, "ALTER DATABASE "+ident(name)+" IS_TEMPLATE false ALLOW_CONNECTIONS true"); err != nil {
		return err
	}
	conn, err := dialWritable(ctx, a.server, name)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, pins) // the rows report any error
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, statement := range statements {
		_, execErr := conn.Exec(ctx, statement)
		err = errors.Join(err, execErr)
	}
	return err
}

// pins selects the statements that end the current database's prepared
// transactions and subscriptions.
const pins = `
SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts WHERE database = current_database()
UNION ALL
SELECT format(step, subname) FROM pg_subscription JOIN pg_database d ON d.oid = subdbid AND datname = current_database(),
	unnest(ARRAY['ALTER SUBSCRIPTION %I DISABLE', 'ALTER SUBSCRIPTION %I SET (slot_name = NONE)', 'DROP SUBSCRIPTION %I']) step`
