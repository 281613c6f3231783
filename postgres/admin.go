package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

const (
	// maxSessions is how many sessions a process has on a shared server.
	maxSessions = 12
	// maxExistingSessions lets many packages at once fit a stock max_connections.
	maxExistingSessions = 4
	// reservedSessions are not for copies and drops: the anchor, and one for a
	// lease's own statements. No holder of a session waits for a second one.
	reservedSessions = 2
	// vacuumEvery is about how many drops pass between vacuums of what they churn.
	vacuumEvery = 200
)

// admin works from the ledger's database, which is also the scope of its locks.
type admin struct {
	server  lease.Server
	db      *sql.DB
	anchor  *sql.Conn // holds the owner's lock, whatever the pool closes
	version int       // the major one
	canPin  bool      // its settings allow logical slots or prepared transactions
	hangUp  func()
	slow    chan struct{} // has an element for each copy or drop under way
}

func connect(ctx context.Context, s lease.Server) (lease.Admin, error) {
	login := s.Login
	login.Name = lease.LedgerName(login.User)
	config, err := configOf(s, login)
	if err != nil {
		return nil, err
	}
	key, err := lockKey(s.Owner)
	if err != nil {
		return nil, err
	}
	hangUp := trackSockets(config)
	// Every session holds the lock, so an owner lives until the server has finished
	// its last statement, even one that creates a database for a dead process.
	a := &admin{server: s, hangUp: hangUp, db: stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf("SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0;"+
			"SET default_transaction_isolation = 'read committed'; SELECT pg_advisory_lock_shared(%d)", key))
		return err
	}))}
	sessions := maxSessions
	if s.Existing {
		sessions = maxExistingSessions
	}
	a.db.SetMaxOpenConns(sessions)
	a.db.SetMaxIdleConns(sessions)
	a.slow = make(chan struct{}, sessions-reservedSessions)
	if a.anchor, err = a.db.Conn(ctx); code(err) == missingDatabase {
		if err = createLedgerDatabase(ctx, s, login.Name); err == nil {
			a.anchor, err = a.db.Conn(ctx)
		}
	}
	if err == nil {
		err = a.openLedger(ctx, login.Name)
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// trackSockets returns a function that closes all of config's sockets, now and
// later. After a cancelled statement, pgx has a goroutine wait on the server for
// up to 15 s, which a check for leaks would see.
func trackSockets(config *pgx.ConnConfig) (hangUp func()) {
	open, hangUp := context.WithCancel(context.Background())
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err == nil {
			context.AfterFunc(open, func() { _ = conn.Close() })
		}
		return conn, err
	}
	return hangUp
}

// configOf names the session after the run, which is how the reaper finds it.
func configOf(s lease.Server, login handle.Login) (*pgx.ConnConfig, error) {
	dsn, _ := s.Driver.Render(login)
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, withoutConnString(err)
	}
	config.RuntimeParams["application_name"] = sessionPrefix + s.Run
	return config, nil
}

const sessionPrefix = "zukhruf "

// dial opens a session of the administrator's on the database name.
func dial(ctx context.Context, s lease.Server, name string) (*pgx.Conn, error) {
	login := s.Login
	login.Name = name
	config, err := configOf(s, login)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config)
}

// lockKey is the owner's first 15 hex digits, which fit a positive bigint.
func lockKey(owner string) (int64, error) {
	return strconv.ParseInt(fmt.Sprintf("%.15s", owner), 16, 64)
}

func createLedgerDatabase(ctx context.Context, s lease.Server, name string) error {
	conn, err := dial(ctx, s, s.Login.Name)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "CREATE DATABASE "+ident(name)+" TEMPLATE template0")
	if c := code(err); err != nil && c != duplicateDatabase && c != uniqueViolation {
		return fmt.Errorf("creating the database %s, which lists those made for tests: %w", name, err)
	}
	return nil
}

// createLedger makes the table only in a database that is the user's and empty.
const createLedger = `
SELECT pg_advisory_xact_lock(0, 0);
DO $$ BEGIN
	IF to_regclass('zukhruf.ledger') IS NOT NULL THEN RETURN; END IF;
	IF EXISTS (SELECT FROM pg_class WHERE oid >= 16384) OR
		NOT (SELECT pg_has_role(datdba, 'MEMBER') FROM pg_database WHERE datname = current_database()) THEN
		RAISE 'it is somebody else''s, and was left alone';
	END IF;
	CREATE SCHEMA zukhruf;
	CREATE TABLE zukhruf.ledger (
		id text PRIMARY KEY, name text NOT NULL, state text NOT NULL, template text NOT NULL, owner text NOT NULL,
		run text NOT NULL, stamp bigint NOT NULL, bytes bigint NOT NULL, note text NOT NULL);
END $$`

func (a *admin) openLedger(ctx context.Context, name string) error {
	var exists bool
	err := a.db.QueryRowContext(ctx, `SELECT current_setting('server_version_num')::int / 10000,
		current_setting('wal_level') = 'logical' OR current_setting('max_prepared_transactions') <> '0',
		to_regclass('zukhruf.ledger') IS NOT NULL`).Scan(&a.version, &a.canPin, &exists)
	if err == nil && !exists {
		err = a.exec(ctx, createLedger)
	}
	if err != nil {
		return fmt.Errorf("database %s: %w", name, err)
	}
	return nil
}

func (a *admin) exec(ctx context.Context, statements string) error {
	_, err := a.db.ExecContext(ctx, statements)
	return err
}

// execSlow is exec for a statement that copies or drops a database.
func (a *admin) execSlow(ctx context.Context, statement string) error {
	select {
	case a.slow <- struct{}{}:
		defer func() { <-a.slow }()
		return a.exec(ctx, statement)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *admin) column(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, err := a.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []string
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func (a *admin) Ledger() lease.Ledger {
	return lease.SQLLedger{DB: a.db, Table: "zukhruf.ledger", Parameter: "$"}
}

// liveOwners selects the lock key of each owner that lives.
const liveOwners = `SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1`

func (a *admin) Alive(ctx context.Context, owner string) (alive bool, err error) {
	key, err := lockKey(owner)
	if err == nil {
		err = a.db.QueryRowContext(ctx, "SELECT $1 IN ("+liveOwners+")", key).Scan(&alive)
	}
	return alive, err
}

func (a *admin) Create(ctx context.Context, name string) error {
	return a.copy(ctx, "template1", name)
}

func (a *admin) copy(ctx context.Context, template, name string) error {
	create := "CREATE DATABASE " + ident(name) + " TEMPLATE " + ident(template)
	if a.server.Existing {
		return a.execSlow(ctx, create)
	}
	// Copying files forces two checkpoints: nothing on a tmpfs, but much on a
	// server whose other users must not notice us.
	if a.version >= 15 {
		create += " STRATEGY FILE_COPY"
	}
	err := a.execSlow(ctx, create)
	if code(err) == diskFull {
		return fmt.Errorf("%w: the server keeps its databases in memory, and Options.Memory gives it more", err)
	}
	return err
}

// Fence has cleanup wait for the drop of a database with a replication slot or a
// prepared transaction. Their names belong to the whole server, and the next
// test may want them.
func (a *admin) Fence(ctx context.Context, l lease.Lease) error {
	if err := a.shut(ctx, l.Name); err != nil || !a.canPin {
		return err
	}
	names, err := a.column(ctx, `SELECT slot_name::text FROM pg_replication_slots WHERE database = $1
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
	conn, err := dial(ctx, a.server, name)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, writable); err != nil {
		return err
	}
	rows, _ := conn.Query(ctx, pins) // the rows report any error
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, statement := range statements {
		_, execErr := conn.Exec(ctx, statement)
		err = errors.Join(err, execErr)
	}
	return err
}

// writable undoes the settings of a database that would hinder our own session on it.
const writable = "SET default_transaction_read_only = off; SET statement_timeout = 0; SET search_path = pg_catalog; SET ROLE NONE"

// pins selects the statements that end the current database's prepared
// transactions and subscriptions.
const pins = `
SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts WHERE database = current_database()
UNION ALL
SELECT format(step, subname) FROM pg_subscription JOIN pg_database d ON d.oid = subdbid AND datname = current_database(),
	unnest(ARRAY['ALTER SUBSCRIPTION %I DISABLE', 'ALTER SUBSCRIPTION %I SET (slot_name = NONE)', 'DROP SUBSCRIPTION %I']) step`

func (a *admin) Close() error {
	defer a.hangUp()
	var err error
	if a.anchor != nil {
		err = a.anchor.Close()
	}
	return errors.Join(err, a.db.Close())
}
