package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"

	"github.com/zukhruf-testing/zukhruf/async"
)

// imageSuffix follows the ledger's name in that of the image's copy.
const imageSuffix = "_init"

// imageCopy names the database that every schema starts from on a server of ours.
// It is a copy of the server's first database as the image's init scripts left it,
// since tests and background workers can reach that one.
func (a *admin) imageCopy() string { return ledger.DatabaseName(a.server.Login.User) + imageSuffix }

// copyImage makes that database. It comes before the ledger's table, so every
// process that finds the table finds the whole copy.
func (a *admin) copyImage(ctx context.Context) error {
	if _, err := a.anchor.ExecContext(ctx, "SELECT pg_advisory_lock(0, 1)"); err != nil {
		return err
	}
	defer a.anchor.ExecContext(ctx, "SELECT pg_advisory_unlock(0, 1)") //nolint:errcheck // the lock also ends with the session
	var done bool
	if err := a.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'ledger')").Scan(&done); err != nil || done {
		return err
	}
	source := a.server.Login.Name
	err := async.Timebox(ctx, func(ctx context.Context) error {
		// An extension's worker would stay for good. Other processes' readiness checks leave by themselves.
		err := a.exec(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type <> 'client backend' AND datname = "+literal(source))
		if err == nil {
			err = a.exec(ctx, "DROP DATABASE IF EXISTS "+ident(a.imageCopy())) // half made by a process that died
		}
		if err == nil {
			err = a.copy(ctx, source, a.imageCopy(), closed)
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
