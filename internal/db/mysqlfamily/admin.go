package mysqlfamily

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/semaphore"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily/viamysql"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

const (
	// maxIdleSessions is how many idle sessions a process keeps on a shared
	// server. Open ones are not limited there.
	maxIdleSessions = 16
	// maxExistingSessions is low enough for many packages at once to fit the
	// default max_connections. On an existing server, nothing waits for a second
	// session while it holds one, so the pool cannot deadlock.
	maxExistingSessions = 4
	// reservedSessions is how many sessions builds, resets and drops may not take:
	// lockConn, and one for the statements that a test waits for.
	reservedSessions = 2
)

// An admin manages the databases of one shared or existing server.
type admin struct {
	*flavor
	server    sqldb.Server
	pool      *sql.DB
	lockConn  *sql.Conn           // holds the lock that shows that this admin is alive
	slowSlots *semaphore.Weighted // limits the sessions that builds, resets and drops take

	loginHost string                 // the host of the logins that it makes for tests
	password  string                 // their password
	hashed    atomic.Pointer[string] // the IDENTIFIED clause that sets that password without hashing it again

	literalGrants     bool // with partial_revokes, a grant has no wildcards and takes no escapes
	triggersNeedSuper bool // only a user with SUPER may create triggers, which is MySQL's default

	otherAccounts atomic.Bool // ServerState has seen an account for which isOtherAccount is true

	ddl              ddlTracker
	hadOtherUser     sync.Map // the names of the databases in which Fence met another user
	pagesAtLastCheck sync.Map // by database: the value of pagesCreated when its files last passed checkFileSizes
	moved            sync.Map // the names of the databases that Move made
	withoutLogin     sync.Map // the names of the databases that are known to have no login yet
}

func (a *admin) Optional() sqldb.Optional {
	return sqldb.Optional{
		Seal: a.Seal, Clone: a.Clone, CreateLogin: a.CreateLogin, Preconnect: a.Preconnect, Begin: a.Begin, Fence: a.Fence, Reset: a.Reset, Move: a.Move,
	}
}

func (f *flavor) connect(ctx context.Context, server sqldb.Server) (sqldb.Admin, error) {
	dsn, _ := server.Driver.Render(server.Login)
	config, err := viamysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	config.DBName = ""
	config.MultiStatements, config.InterpolateParams, config.ClientFoundRows, config.ParseTime = true, true, true, false
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	a := &admin{
		flavor: f, server: server, pool: sql.OpenDB(adminConnector{connector}), slowSlots: semaphore.NewWeighted(math.MaxInt64),
		loginHost: "%", password: "Zk1-" + rand.Text(), // the prefix satisfies the servers' password policies
	}
	a.pool.SetMaxIdleConns(maxIdleSessions)
	if server.Existing {
		a.pool.SetMaxOpenConns(maxExistingSessions)
		a.slowSlots = semaphore.NewWeighted(maxExistingSessions - reservedSessions)
	}
	if err := a.start(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *admin) start(ctx context.Context) (err error) {
	if a.lockConn, err = a.pool.Conn(ctx); isServerError(err, errUnknownVariable) && strings.Contains(err.Error(), "stats_expiry") {
		return fmt.Errorf("the server is not MySQL 8 or later; for MariaDB, use package mariadb: %w", err)
	} else if err != nil {
		return err
	}
	s := session{a.lockConn}
	if a.server.Existing {
		// Without PROCESS, the server hides other users' sessions and does not say so.
		_, err := s.queries(ctx, "SHOW ENGINE INNODB MUTEX", "SELECT 1 FROM "+a.accounts+" LIMIT 0", "SELECT 1 FROM mysql.db LIMIT 0", "XA RECOVER")
		if isServerError(err, errNoSuchTable) {
			return fmt.Errorf("the server is of another kind; see package %s: %w", a.sibling, err)
		} else if err != nil {
			return fmt.Errorf("the user %s must be an administrator of the server: %w", a.server.Login.User, err)
		}
		if err := a.chooseLoginHost(ctx, s); err != nil {
			return err
		}
	}
	results, err := s.queries(ctx,
		"SHOW GLOBAL VARIABLES WHERE variable_name IN ('partial_revokes', 'log_bin', 'log_bin_trust_function_creators')",
		"SET wait_timeout = 2147483")
	if err != nil {
		return err
	}
	on := map[string]bool{}
	for _, row := range results[0] {
		on[row[0]] = row[1] == "ON"
	}
	a.literalGrants, a.triggersNeedSuper = on["partial_revokes"], on["log_bin"] && !on["log_bin_trust_function_creators"]
	if err := s.lock(ctx, ownerLock(a.server.Owner)); err != nil {
		return err
	}
	if _, err := s.query(ctx, "SELECT 1 FROM "+a.ledgerTable()+" LIMIT 0"); !isServerError(err) {
		return err
	}
	return s.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+ident(ledger.DatabaseName(a.server.Login.User)),
		"CREATE TABLE IF NOT EXISTS "+a.ledgerTable()+` (
  id VARBINARY(100) PRIMARY KEY, name VARBINARY(64) NOT NULL, state VARBINARY(64) NOT NULL,
  template VARBINARY(64) NOT NULL, owner VARBINARY(64) NOT NULL, run VARBINARY(64) NOT NULL,
  stamp BIGINT NOT NULL, bytes BIGINT NOT NULL, note LONGBLOB NOT NULL) ENGINE = InnoDB`)
}

// An adminConnector runs adminSettings on each new connection.
type adminConnector struct{ driver.Connector }

func (c adminConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, adminSettings, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (a *admin) ledgerTable() string {
	return ident(ledger.DatabaseName(a.server.Login.User), "ledger")
}

func (a *admin) Ledger() ledger.Ledger { return sqldb.Ledger{DB: a.pool, Table: a.ledgerTable()} }

func ownerLock(owner string) string { return ledger.NamePrefix + "owner_" + owner }

func (a *admin) Alive(ctx context.Context, owner string) (alive bool, err error) {
	err = a.pool.QueryRowContext(ctx, "SELECT IS_USED_LOCK(?) IS NOT NULL", ownerLock(owner)).Scan(&alive)
	return alive || err != nil, err
}

func (a *admin) Close() error {
	if a.lockConn != nil {
		_ = a.lockConn.Close() // this returns it to the pool, which closes it next
	}
	return a.pool.Close()
}

// withSlowSession is withSession for work whose time grows with a database's
// size.
func (a *admin) withSlowSession(ctx context.Context, work func(session) error) error {
	if err := a.slowSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.slowSlots.Release(1)
	return withSession(ctx, a.pool, work)
}

// withDatabaseLock runs work in a session that holds the named lock of the
// database name. The server may still be running a dead process's statement on
// that database, and the lock waits for it.
func (a *admin) withDatabaseLock(ctx context.Context, name string, work func(session) error) error {
	return a.withSlowSession(ctx, func(s session) error {
		if err := s.lock(ctx, name); err != nil {
			return err
		}
		if err := work(s); err != nil {
			return err
		}
		return s.exec(ctx, "DO RELEASE_LOCK("+literal(name)+")")
	})
}

// dropAttempts is how many times Drop tries, if sessions keep reconnecting and
// locking a table.
const dropAttempts = 5

func (a *admin) Drop(ctx context.Context, name string) error {
	blueprints.Delete(name)
	a.ddl.forget(name)
	a.hadOtherUser.Delete(name)
	a.pagesAtLastCheck.Delete(name)
	a.moved.Delete(name)
	a.withoutLogin.Delete(name)
	return a.withDatabaseLock(ctx, name, func(s session) error {
		loginsErr := a.dropLogins(ctx, s, name)
		if err := revokeAll(ctx, s, name); err != nil {
			return err
		}
		err := a.dropDatabase(ctx, s, name)
		for attempt := 1; attempt < dropAttempts && isServerError(err, errLockWaitTimeout, errDeadlock); attempt++ {
			if err := a.rollBackOrphans(ctx, s, name); err != nil {
				return err
			}
			err = a.dropDatabase(ctx, s, name)
		}
		if isServerError(err, errLockWaitTimeout) {
			return fmt.Errorf("a session in another database, or a prepared XA transaction, locks its tables: %w", err)
		}
		if err == nil && loginsErr != nil {
			// Some administrators may not drop a login while it is the definer of an
			// object, and those are gone now.
			return a.dropLogins(ctx, s, name)
		}
		return err
	})
}

func (a *admin) dropDatabase(ctx context.Context, s session, name string) error {
	if _, err := (eviction{name: name}).run(ctx, s); err != nil {
		return err
	}
	drop := "DROP DATABASE IF EXISTS " + ident(name)
	err := s.execNoWait(ctx, drop)
	if isServerError(err, errReadOnlyDatabase) {
		return s.execNoWait(ctx, "ALTER DATABASE "+ident(name)+" READ ONLY = 0", drop)
	}
	return err
}
