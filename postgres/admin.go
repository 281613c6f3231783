package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// maxSessions is how many sessions a process has on a shared server.
	maxSessions = 12
	// maxExistingSessions lets many packages at once fit a stock max_connections.
	maxExistingSessions = 4
	// reservedSessions are not for copies and drops: the anchor, and one for a
	// lease's own statements. No holder of a session waits for a second one.
	reservedSessions = 2
)

// admin works from the ledger's database, which is also the scope of its locks.
type admin struct {
	server  sqldb.Server
	db      *sql.DB
	anchor  *sql.Conn // holds the owner's lock, whatever the pool closes
	version int       // the major one
	canPin  bool      // its settings allow logical slots or prepared transactions
	// closesSpares says that the server loads a library whose workers could run in
	// a waiting spare, as TimescaleDB's jobs do. Spares then take no connections.
	closesSpares bool
	hangUp       func()
	slow         chan struct{} // has an element for each copy or drop under way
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
	hangUp := trackSockets(config)
	// Every session holds the lock, so an owner lives until the server has finished
	// its last statement, even one that creates a database for a dead process.
	a := &admin{server: s, hangUp: hangUp, db: stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf("%s; SELECT pg_advisory_lock_shared(%d)", ownSettings, key))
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

func (a *admin) Optional() sqldb.Optional {
	return sqldb.Optional{Seal: a.Seal, Clone: a.Clone, Preconnect: a.Preconnect, Begin: a.Begin, Fence: a.Fence}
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

// dial opens a session of the administrator's on the database name.
func dial(ctx context.Context, s sqldb.Server, name string) (*pgx.Conn, error) {
	login := s.Login
	login.Name = name
	config, err := configOf(s, login)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config)
}

// ownSettings undoes the settings of a role or database that would hinder a session of ours.
const ownSettings = `SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0; SET search_path = pg_catalog;
SET default_transaction_read_only = off; SET default_transaction_isolation = 'read committed'`

// writable is ownSettings for a session in a test's database, which may set a role too.
const writable = ownSettings + "; SET ROLE NONE"

// dialWritable is dial for a database whose settings a schema or a test has chosen.
func dialWritable(ctx context.Context, s sqldb.Server, name string) (*pgx.Conn, error) {
	conn, err := dial(ctx, s, name)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, writable); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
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

func (a *admin) Close() error {
	defer a.hangUp()
	var err error
	if a.anchor != nil {
		err = a.anchor.Close()
	}
	return errors.Join(err, a.db.Close())
}
