package clickhouse

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/zukhruf-testing/zukhruf/async"
)

// The server's error codes that we act on.
const (
	unknownTable         = 60
	databaseExists       = 82
	incompatibleColumns  = 122
	unknownUser          = 192
	wrongPassword        = 193
	passwordRequired     = 194
	addressNotAllowed    = 195
	queryIDTaken         = 216
	databaseNotEmpty     = 219
	replicaExists        = 253
	metadataMismatch     = 342
	accessEntityExists   = 493
	functionExists       = 609
	collectionExists     = 670
	authenticationFailed = 516
	keeperError          = 999
)

// forever outlasts any test run.
const forever = 14 * 24 * time.Hour

type admin struct {
	db     *sql.DB
	ledger tableLedger
	run    string
	// dropsLater says that the server has Atomic databases, whose dropped tables
	// keep their data and their nodes in Keeper for eight minutes.
	dropsLater bool

	stateQueries []string
	keeper       keeperPaths
	// hasOwnTables says that the last ServerState found tables outside our databases.
	hasOwnTables atomic.Bool

	leave   context.CancelFunc
	present sync.WaitGroup
}

func connect(ctx context.Context, s sqldb.Server) (sqldb.Admin, error) {
	dsn, _ := s.Driver.Render(s.Login)
	db, err := s.Driver.Open(dsn)
	if err != nil {
		return nil, err
	}
	a := &admin{db: db, run: s.Run, leave: func() {}}
	if s.Existing {
		err = refuseCloud(ctx, db)
	} else {
		a.stateQueries, err = supportedStateQueries(ctx, db)
	}
	if err == nil {
		err = db.QueryRowContext(ctx, "SELECT count() FROM system.settings WHERE name = 'database_atomic_wait_for_drop_and_detach_synchronously'").Scan(&a.dropsLater)
	}
	if err == nil {
		a.ledger, err = openLedger(ctx, db, ledger.DatabaseName(s.Login.User))
	}
	if err == nil {
		err = a.appear(ctx, s.Owner)
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// refuseCloud keeps one replica from dropping databases whose owners only another can see.
func refuseCloud(ctx context.Context, db *sql.DB) error {
	var cloud int
	err := db.QueryRowContext(ctx, "SELECT count() FROM system.settings WHERE name = 'cloud_mode' AND value = '1'").Scan(&cloud)
	if cloud > 0 {
		return errors.New("ClickHouse Cloud is not supported: the URL must lead to a single server")
	}
	return err
}

// presenceQuery sends a row now and then, so that the server notices when its client has gone.
const presenceQuery = "SELECT sleepEachRow(0.25) FROM system.numbers SETTINGS max_execution_time = 0"

// presence is the id of the query that shows that an owner lives.
func presence(owner string) string { return ledger.NamePrefix + owner }

// appear starts a query that sleeps until its connection closes, and returns
// once others can see it. It stands in for the session lock that ClickHouse lacks.
func (a *admin) appear(ctx context.Context, owner string) error {
	var life context.Context
	// A deadline lifts the driver's own limit on the wait for a reply.
	life, a.leave = context.WithTimeout(context.Background(), forever)
	life = ch.Context(life, ch.WithQueryID(presence(owner)), ch.WithSettings(ch.Settings{
		"max_block_size":    1,
		"interactive_delay": 250_000,
		// A process at a breakpoint reads no progress reports.
		"send_timeout": int(forever.Seconds()),
	}))

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	a.present.Go(func() {
		// It comes back after a lost connection, a restart or KILL QUERY.
		for life.Err() == nil {
			_, err := a.db.ExecContext(life, presenceQuery)
			if codeOf(err) != queryIDTaken {
				fail(err)
			}
			select {
			case <-life.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	err := async.Timebox(ctx, func(ctx context.Context) error {
		alive, err := a.Alive(ctx, owner)
		if err == nil && !alive {
			return errors.New("system.processes does not list it")
		}
		return async.Permanent(err)
	}, async.Options{Timeout: 30 * time.Second, Interval: time.Millisecond, Backoff: 2, MaxInterval: 100 * time.Millisecond})
	if err != nil {
		return fmt.Errorf("starting the query that shows this process alive: %w", errors.Join(err, context.Cause(ctx)))
	}
	return nil
}

func (a *admin) Alive(ctx context.Context, owner string) (bool, error) {
	var queries int
	err := a.db.QueryRowContext(ctx, "SELECT count() FROM system.processes WHERE query_id = ?", presence(owner)).Scan(&queries)
	return err != nil || queries > 0, err
}

func (a *admin) Optional() sqldb.Optional { return sqldb.Optional{} }

func (a *admin) Ledger() ledger.Ledger { return a.ledger }

// Create names the run in its query's id, by which the reaper awaits it.
//
// It refuses if the image came with tables, or its init scripts made some. They
// cannot be copied, so each test needs a server of its own.
func (a *admin) Create(ctx context.Context, name string) error {
	if a.hasOwnTables.Load() {
		return lease.ErrNoClone
	}
	_, err := a.db.ExecContext(ch.Context(ctx, ch.WithQueryID(a.run+"/"+name)), "CREATE DATABASE "+quote(name))
	return err
}

func (a *admin) Drop(ctx context.Context, name string) error {
	drop := "DROP DATABASE IF EXISTS " + quote(name)
	if a.dropsLater {
		// SYNC frees everything now, and for that waits until no query uses the tables.
		drop += " SYNC"
		if _, err := a.db.ExecContext(ctx, "KILL QUERY WHERE current_database = ? AND user = currentUser() ASYNC", name); err != nil {
			return fmt.Errorf("ending the database's queries: %w", err)
		}
	}
	return async.Timebox(ctx, func(ctx context.Context) error {
		_, err := a.db.ExecContext(ctx, drop)
		if codeOf(err) == databaseNotEmpty { // a leaked session made a table meanwhile
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: time.Minute, Interval: 10 * time.Millisecond})
}

func (a *admin) Close() error {
	a.leave()
	a.present.Wait()
	return a.db.Close()
}

func codeOf(err error) int32 {
	if exception, ok := errors.AsType[*ch.Exception](err); ok {
		return exception.Code
	}
	return 0
}
