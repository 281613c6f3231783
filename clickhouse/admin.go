package clickhouse

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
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

// forever is longer than any test run.
const forever = 14 * 24 * time.Hour

// admin implements sqldb.Admin.
type admin struct {
	db     *sql.DB
	ledger tableLedger
	run    string
	// dropsLater says that the server has Atomic databases. Unless a drop has
	// SYNC, their tables keep their data and their nodes in Keeper for eight
	// minutes.
	dropsLater bool

	stateQueries []string
	keeper       keeperPaths
	// hasOwnTables says that the last ServerState found tables outside our databases.
	hasOwnTables atomic.Bool

	stopLiveness context.CancelFunc // ends the liveness query
	livenessLoop sync.WaitGroup
}

func connect(ctx context.Context, s sqldb.Server) (sqldb.Admin, error) {
	db, err := s.Driver.OpenAs(s.Login)
	if err != nil {
		return nil, err
	}
	a := &admin{db: db, run: s.Run, stopLiveness: func() {}}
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
		err = a.startLiveness(ctx, s.Owner)
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// refuseCloud fails on ClickHouse Cloud. Each replica there sees only its own
// queries, so a process would take live owners for dead and drop their
// databases.
func refuseCloud(ctx context.Context, db *sql.DB) error {
	var cloud int
	err := db.QueryRowContext(ctx, "SELECT count() FROM system.settings WHERE name = 'cloud_mode' AND value = '1'").Scan(&cloud)
	if cloud > 0 {
		return errors.New("ClickHouse Cloud is not supported: the URL must lead to a single server")
	}
	return err
}

func (a *admin) Optional() sqldb.Optional { return sqldb.Optional{} }

func (a *admin) Ledger() ledger.Ledger { return a.ledger }

// Create puts the run's id in its query's id, so that the reaper can wait for
// the query to end.
//
// It returns ErrNoClone if the image came with tables, or its init scripts made
// some. They cannot be copied, so each test needs a dedicated server.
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
		// SYNC frees everything now, but waits until no query uses the tables. So end
		// the queries first.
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
	a.stopLiveness()
	a.livenessLoop.Wait()
	return a.db.Close()
}

func codeOf(err error) int32 {
	if exception, ok := errors.AsType[*ch.Exception](err); ok {
		return exception.Code
	}
	return 0
}
