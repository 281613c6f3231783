package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// imageSuffix is added to the name of the ledger's database to name the image
// copy.
const imageSuffix = "_init"

// imageCopy names the database that every schema starts from on a shared
// server. It is a copy of the server's first database as the image's init
// scripts left it. The original would not do, because tests and background
// workers can change it.
func (a *admin) imageCopy() string { return ledger.DatabaseName(a.server.Login.User) + imageSuffix }

// copyImage makes the image copy, and then the ledger's table. Because of that
// order, a process that finds the table knows that the copy is complete.
func (a *admin) copyImage(ctx context.Context) error {
	if _, err := a.lockConn.ExecContext(ctx, "SELECT pg_advisory_lock(0, 1)"); err != nil {
		return err
	}
	defer a.lockConn.ExecContext(ctx, "SELECT pg_advisory_unlock(0, 1)") //nolint:errcheck // the lock also ends with the session
	var done bool
	if err := a.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'ledger')").Scan(&done); err != nil || done {
		return err
	}
	source := a.server.Login.Name
	err := async.Timebox(ctx, func(ctx context.Context) error {
		// A database with sessions cannot be copied. End extensions' workers, which
		// would never leave. Other processes' readiness checks leave by themselves.
		err := a.exec(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type <> 'client backend' AND datname = "+literal(source))
		if err == nil {
			err = a.exec(ctx, "DROP DATABASE IF EXISTS "+ident(a.imageCopy())) // half made by a process that died
		}
		if err == nil {
			err = a.copyDatabase(ctx, source, a.imageCopy(), refuseConnections)
		}
		if code(err) == objectInUse {
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: -1, Attempts: 4, Interval: time.Millisecond})
	if err == nil {
		err = a.copyAttributes(ctx, source, a.imageCopy())
	}
	if err != nil {
		return fmt.Errorf("copying what the image made in database %s: %w", source, err)
	}
	return a.exec(ctx, createLedger)
}
