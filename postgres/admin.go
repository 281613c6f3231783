package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// admin implements sqldb.Admin. Its sessions log in to the ledger's database,
// so all processes take their advisory locks in the same database.
type admin struct {
	server   sqldb.Server
	db       *sql.DB
	lockConn *sql.Conn // stays open, so the owner's lock is held even if the pool closes all the others
	version  int       // the server's major version
	// hasSlotsOr2PC says that the server allows logical replication slots or prepared transactions.
	hasSlotsOr2PC bool
	// closesSpares says that the server loads a library whose workers could run in
	// a waiting spare, as TimescaleDB's jobs do. Spares then allow no connections.
	closesSpares bool
	// recycles says that the server is ours, and is one on which Recycle is known to be safe.
	recycles      bool
	closeSockets  func()
	cancelGrowth  func() bool
	lockConnQueue chan struct{} // has an element for each statement that runs on lockConn or waits for it
	slowSlots     chan struct{} // a semaphore for copies and drops
}

func connect(ctx context.Context, s sqldb.Server) (sqldb.Admin, error) {
	login := s.Login
	login.Name = ledger.DatabaseName(login.User)
	config, err := configOf(s, login)
	if err != nil {
		return nil, err
	}
	key, err := lockKey(s.Owner)
	if err != nil {
		return nil, err
	}
	closeSockets := trackSockets(config)
	// Every session holds the owner's lock. So even if this process dies, the
	// owner counts as alive until the server has finished its last statement, such
	// as a CREATE DATABASE.
	a := &admin{server: s, closeSockets: closeSockets, db: stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf("%s; %s; SELECT pg_advisory_lock_shared(%d)", adminSettings, planOnce, key))
		return err
	}))}
	a.cancelGrowth = a.limitSessions()
	if a.lockConn, err = a.db.Conn(ctx); code(err) == missingDatabase {
		if err = createLedgerDatabase(ctx, s, login.Name); err == nil {
			a.lockConn, err = a.db.Conn(ctx)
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

func (a *admin) Optional() sqldb.Optional {
	optional := sqldb.Optional{Seal: a.Seal, Clone: a.Clone, Preconnect: a.Preconnect, Begin: a.Begin, Fence: a.Fence, WriteLog: a.WriteLog}
	if a.recycles {
		optional.Recycle = a.Recycle
	}
	return optional
}

func (a *admin) WriteLog(ctx context.Context, text string) error {
	_, err := a.db.ExecContext(ctx, "DO "+literal("BEGIN RAISE LOG '%', "+literal(text)+"; END"))
	return err
}

// trackSockets returns a function that closes every socket that config has
// dialled or will dial. After a cancelled statement, pgx leaves a goroutine
// waiting on the server for up to 15 s, which a check for goroutine leaks would
// report.
func trackSockets(config *pgx.ConnConfig) (closeSockets func()) {
	open, closeSockets := context.WithCancel(context.Background())
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		conn, err := dial(ctx, network, addr)
		if err == nil {
			context.AfterFunc(open, func() { _ = conn.Close() })
		}
		return conn, err
	}
	return closeSockets
}

// configOf returns the configuration of an admin session. Its application_name
// has the run's id, by which the reaper finds it.
func configOf(s sqldb.Server, login database.Login) (*pgx.ConnConfig, error) {
	dsn, _ := s.Driver.Render(login)
	config, err := parseConfig(dsn)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["application_name"] = sessionPrefix + s.Run
	return config, nil
}

const sessionPrefix = "zukhruf "

// dial logs in to the database name as the administrator.
func dial(ctx context.Context, s sqldb.Server, name string) (*pgx.Conn, error) {
	login := s.Login
	login.Name = name
	config, err := configOf(s, login)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config)
}

// adminSettings overrides the settings of a role or database that would hinder
// an admin session.
const adminSettings = `SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0; SET search_path = pg_catalog;
SET default_transaction_read_only = off; SET default_transaction_isolation = 'read committed'`

// planOnce saves an admin session from planning again the statements that it runs for each test.
const planOnce = "SET plan_cache_mode = force_generic_plan; PREPARE end_sessions(name) AS " + endSessions

// adminSettingsAndRole is for a session in a test's database, whose settings may also choose a role.
const adminSettingsAndRole = adminSettings + "; SET ROLE NONE"

// dialWritable is dial for a database whose settings a schema or a test has chosen.
func dialWritable(ctx context.Context, s sqldb.Server, name string) (*pgx.Conn, error) {
	conn, err := dial(ctx, s, name)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, adminSettingsAndRole); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

func (a *admin) exec(ctx context.Context, statements string, args ...any) error {
	_, err := a.db.ExecContext(ctx, statements, args...)
	return err
}

func (a *admin) Close() error {
	defer a.closeSockets()
	a.cancelGrowth()
	if len(a.lockConnQueue) > 0 {
		a.closeSockets() // or else closing lockConn would wait for its statements
	}
	var err error
	if a.lockConn != nil {
		err = a.lockConn.Close()
	}
	return errors.Join(err, a.db.Close())
}
