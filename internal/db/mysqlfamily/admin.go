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

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/semaphore"
)

const (
	// maxIdleSessions is how many a process keeps on a shared server, which has room for any number.
	maxIdleSessions = 16
	// maxExistingSessions lets many packages at once fit a stock max_connections.
	// On an existing server, no holder of a session waits for a second one.
	maxExistingSessions = 4
	// reservedSessions are not for builds, resets and drops: the owner's, and one
	// for the statements that a test waits for.
	reservedSessions = 2
)

// An admin manages the databases of one shared or existing server.
type admin struct {
	*flavor
	server sqldb.Server
	pool   *sql.DB
	owner  *sql.Conn           // holds the lock that shows this admin to be alive
	slow   *semaphore.Weighted // the sessions that builds, resets and drops may take

	loginHost string                 // of the logins that it makes
	password  string                 // likewise
	hashed    atomic.Pointer[string] // how to give a login that password without hashing it again

	literalGrants     bool // with partial_revokes, a grant has no wildcards and takes no escapes
	triggersNeedSuper bool // as on MySQL by default

	otherAccounts atomic.Bool // ServerState has seen an account for which isOtherAccount is true

	quiet     quietLog
	visited   sync.Map // the names of the databases in which Fence met another user
	measured  sync.Map // by database: the reading of pagesCreated when its files were last found small enough
	loginless sync.Map // the names of those that have been seen to have no login, until Admit makes one
}

func (a *admin) Optional() sqldb.Optional {
	return sqldb.Optional{
		Seal: a.Seal, Clone: a.Clone, Admit: a.Admit, Preconnect: a.Preconnect, Begin: a.Begin, Fence: a.Fence, Reset: a.Reset, Move: a.Move,
	}
}

func (f *flavor) connect(ctx context.Context, server sqldb.Server) (sqldb.Admin, error) {
	dsn, _ := server.Driver.Render(server.Login)
	config, err := configure(dsn)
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
		flavor: f, server: server, pool: sql.OpenDB(adminConnector{connector}), slow: semaphore.NewWeighted(math.MaxInt64),
		loginHost: "%", password: "Zk1-" + rand.Text(), // the prefix satisfies the servers' password policies
	}
	a.pool.SetMaxIdleConns(maxIdleSessions)
	if server.Existing {
		a.pool.SetMaxOpenConns(maxExistingSessions)
		a.slow = semaphore.NewWeighted(maxExistingSessions - reservedSessions)
	}
	if err := a.start(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *admin) start(ctx context.Context) (err error) {
	if a.owner, err = a.pool.Conn(ctx); refused(err, errUnknownVariable) && strings.Contains(err.Error(), "stats_expiry") {
		return fmt.Errorf("the server is not MySQL 8 or later; for MariaDB, use package mariadb: %w", err)
	} else if err != nil {
		return err
	}
	s := session{a.owner}
	if a.server.Existing {
		// Without PROCESS, the server hides other users' sessions and does not say so.
		_, err := s.queries(ctx, "SHOW ENGINE INNODB MUTEX", "SELECT 1 FROM "+a.accounts+" LIMIT 0", "SELECT 1 FROM mysql.db LIMIT 0", "XA RECOVER")
		if refused(err, errNoSuchTable) {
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
	if _, err := s.query(ctx, "SELECT 1 FROM "+a.ledgerTable()+" LIMIT 0"); !refused(err) {
		return err
	}
	return s.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+ident(ledger.DatabaseName(a.server.Login.User)),
		"CREATE TABLE IF NOT EXISTS "+a.ledgerTable()+` (
  id VARBINARY(100) PRIMARY KEY, name VARBINARY(64) NOT NULL, state VARBINARY(64) NOT NULL,
  template VARBINARY(64) NOT NULL, owner VARBINARY(64) NOT NULL, run VARBINARY(64) NOT NULL,
  stamp BIGINT NOT NULL, bytes BIGINT NOT NULL, note LONGBLOB NOT NULL) ENGINE = InnoDB`)
}

// An adminConnector puts each new connection in the state of adminSettings.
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
	if a.owner != nil {
		_ = a.owner.Close() // back to the pool, which ends it
	}
	return a.pool.Close()
}

// withSlowSession is withSession for work that grows with a database's size.
func (a *admin) withSlowSession(ctx context.Context, work func(session) error) error {
	if err := a.slow.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.slow.Release(1)
	return withSession(ctx, a.pool, work)
}

// workOn runs work while its session holds the lock of the database name. The
// server can still be running a dead process's statement, and this waits for it.
func (a *admin) workOn(ctx context.Context, name string, work func(session) error) error {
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

// dropAttempts is how often Drop evicts sessions that have come back to lock a table.
const dropAttempts = 5

func (a *admin) Drop(ctx context.Context, name string) error {
	blueprints.Delete(name)
	a.quiet.forget(name)
	a.visited.Delete(name)
	a.measured.Delete(name)
	a.loginless.Delete(name)
	return a.workOn(ctx, name, func(s session) error {
		loginsErr := a.dropLogins(ctx, s, name)
		if err := revokeAll(ctx, s, name); err != nil {
			return err
		}
		err := a.dropDatabase(ctx, s, name)
		for attempt := 1; attempt < dropAttempts && refused(err, errLockWaitTimeout, errDeadlock); attempt++ {
			if err := a.rollBackOrphans(ctx, s, name); err != nil {
				return err
			}
			err = a.dropDatabase(ctx, s, name)
		}
		if refused(err, errLockWaitTimeout) {
			return fmt.Errorf("a session in another database, or a prepared XA transaction, locks its tables: %w", err)
		}
		if err == nil && loginsErr != nil {
			// Some administrators may not drop a login while it is a definer.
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
	err := s.impatiently(ctx, drop)
	if refused(err, errReadOnlyDatabase) {
		return s.impatiently(ctx, "ALTER DATABASE "+ident(name)+" READ ONLY = 0", drop)
	}
	return err
}
