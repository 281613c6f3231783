package sqlserver

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// master is the database that admin sessions log in to. They must all use the
// same one, because an application lock is visible only in the database where
// it was taken.
const master = "master"

// The server's error numbers that we act on.
const (
	deadlock        = 1205
	databaseExists  = 1801
	modelLocked     = 1807 // by another CREATE DATABASE
	databaseInUse   = 3702
	databaseLocked  = 5061
	singleUserTaken = 5064
	principalExists = 15025

	loginFailed        = 18456
	loginDisabled      = 18470
	accountLocked      = 18486
	passwordExpired    = 18487
	passwordMustChange = 18488
)

var (
	//go:embed tsql/lock.sql
	lockSQL string
	//go:embed tsql/ledger.sql
	ledgerSQL string
	//go:embed tsql/create.sql
	createSQL string
	//go:embed tsql/drop.sql
	dropSQL string
)

// admin implements sqldb.Admin, without templates.
type admin struct {
	db       *sql.DB
	lockConn *sql.Conn // holds the lock that shows that the owner is alive
	ledger   sqldb.Ledger
}

func connect(ctx context.Context, s sqldb.Server) (sqldb.Admin, error) {
	dsn, _ := s.Driver.Render(s.Login)
	config, err := msdsn.Parse(dsn)
	if err != nil {
		return nil, err
	}
	config.AppName = "zukhruf " + s.Run // the reaper finds the run's statements by this name
	connector := mssql.NewConnectorConfig(config)
	if s.Existing {
		connector.SessionInitSQL = "SET NOCOUNT OFF" // the ledger counts changed rows
	}
	db := sql.OpenDB(connector)
	ledger := ledger.DatabaseName(s.Login.User)
	a := &admin{db: db, ledger: sqldb.Ledger{DB: db, Table: ledger + ".dbo.entries", Parameter: "@p"}}
	if a.lockConn, err = db.Conn(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := a.openLedger(ctx, ledger, s.Owner); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	if s.Existing {
		// No templates here: each is a backup file, which we would have to leave on
		// the user's disk.
		return a, nil
	}
	return templateAdmin{a}, nil
}

// openLedger creates the ledger under a lock, so that only one process does,
// and then takes the owner's lock.
func (a *admin) openLedger(ctx context.Context, database, owner string) error {
	for _, step := range []struct{ batch, parameter, value string }{
		{lockSQL, "resource", database},
		{createSQL, "name", database},
		{ledgerSQL, "table", a.ledger.Table},
		{"EXEC sys.sp_releaseapplock @resource, 'Session'", "resource", database},
		{lockSQL, "resource", ledger.NamePrefix + owner},
	} {
		if err := exec(ctx, a.lockConn, step.batch, sql.Named(step.parameter, step.value)); err != nil {
			return fmt.Errorf("opening the ledger: %w", err)
		}
	}
	return nil
}

func (a *admin) Optional() sqldb.Optional { return sqldb.Optional{} }

func (a *admin) Ledger() ledger.Ledger { return a.ledger }

// Alive asks whether a shared lock could be taken. With an exclusive one, two
// processes that ask at once could each mistake the other for the owner.
func (a *admin) Alive(ctx context.Context, owner string) (bool, error) {
	var free int
	err := a.db.QueryRowContext(ctx, "SELECT APPLOCK_TEST('public', @resource, 'Shared', 'Session')",
		sql.Named("resource", ledger.NamePrefix+owner)).Scan(&free)
	return free == 0, err
}

func (a *admin) Create(ctx context.Context, name string) error {
	return exec(ctx, a.db, createSQL, sql.Named("name", name))
}

func (a *admin) Drop(ctx context.Context, name string) error {
	return exec(ctx, a.db, dropSQL, sql.Named("name", name))
}

func (a *admin) Close() error {
	err := a.lockConn.Close()
	if errors.Is(err, sql.ErrConnDone) {
		err = nil
	}
	return errors.Join(err, a.db.Close())
}

// An execer is a pool or one of its connections.
type execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// exec runs a batch with [retry], so the batch must be safe to repeat.
func exec(ctx context.Context, db execer, batch string, args ...any) error {
	return retry(ctx, func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, batch, args...)
		return err
	})
}

// retry calls try again as long as it fails because of another session's lock.
func retry(ctx context.Context, try func(context.Context) error) error {
	return async.Timebox(ctx, func(ctx context.Context) error {
		err := try(ctx)
		if hasNumber(err, modelLocked, deadlock, databaseInUse, databaseLocked, singleUserTaken) {
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: -1, Attempts: 200, Interval: 10 * time.Millisecond, Backoff: 2, MaxInterval: 500 * time.Millisecond, Jitter: 0.5})
}

// hasNumber reports whether any of a reply's errors has one of the numbers. The
// last error often says only that the statement failed.
func hasNumber(err error, numbers ...int32) bool {
	reply, _ := errors.AsType[mssql.Error](err)
	return slices.ContainsFunc(reply.All, func(e mssql.Error) bool { return slices.Contains(numbers, e.Number) })
}
