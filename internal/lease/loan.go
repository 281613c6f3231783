package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// loan is a fresh database with its handle, from when it is ready for a test
// until that test's cleanup.
type loan struct {
	Lease
	shift  *shift
	stock  *stock // nil without a template
	entry  Entry
	handle *database.Handle
	began  time.Time // when its test got it
	ended  atomic.Bool

	keepPlan *keepPlan
}

// lease takes over the caller's use of the shift, if it succeeds.
func (sh *shift) lease(ctx context.Context, t testing.TB, plan *migration.Plan) (*loan, error) {
	if _, clones := sh.admin.(Cloner); !clones {
		return sh.leaseMigrated(ctx, t, plan, "")
	}
	st, err := sh.stocks.get(ctx, plan.Key, func() (*stock, error) { return sh.openStock(ctx, t, plan) })
	if err != nil {
		return nil, err
	}
	sh.touch(st)
	if err := sh.requireState(ctx, serverState(st.template.Note)); err != nil {
		return nil, err
	}
	return st.takeOrMigrate(ctx, t, plan)
}

// leaseMigrated creates and migrates a database while the test waits. why ends its
// report of progress.
func (sh *shift) leaseMigrated(ctx context.Context, t testing.TB, plan *migration.Plan, why string) (l *loan, err error) {
	defer acquire.Progress(t, func() string { return "creating and migrating a " + sh.dialect.Name + " database" + why })()
	e := sh.entry(inventory.Making)
	if _, err := sh.ledger.Add(ctx, e); err != nil {
		return nil, err
	}
	defer func() {
		if l == nil {
			err = errors.Join(err, sh.abandon(ctx, e))
		}
	}()
	if _, err := sh.createMigrated(ctx, plan, e.Name); err != nil {
		return nil, err
	}
	if err := sh.advance(ctx, &e, inventory.Leased, sh.runID); err != nil {
		return nil, err
	}
	return sh.prepare(ctx, e, nil)
}

// prepare gives a fresh database its login and its handle, and opens the test's
// first connection. An existing server has few to give, so a spare holds none.
func (sh *shift) prepare(ctx context.Context, e Entry, st *stock) (_ *loan, err error) {
	l := &loan{shift: sh, stock: st, entry: e}
	l.Lease = Lease{Name: e.Name, Template: e.Template, User: sh.base.User, Password: sh.base.Password}
	if admitter, ok := sh.admin.(Admitter); ok {
		if l.User, l.Password, err = admitter.Admit(ctx, l.Lease); err != nil {
			return nil, fmt.Errorf("making a login for database %s: %w", l.Name, err)
		}
	}
	if l.handle, err = sh.handle(l.Lease, l.release); err != nil {
		return nil, err
	}
	preconnector, decides := sh.admin.(Preconnector)
	switch {
	case st != nil && sh.existing():
	case st != nil && decides:
		var usable bool
		if usable, err = preconnector.Preconnect(ctx, l.Lease, l.handle.DB); err == nil && !usable {
			l.disconnect()
			if l.handle, err = sh.handle(l.Lease, l.release); err != nil {
				return nil, err
			}
		}
	default:
		err = l.connect(ctx)
	}
	if err != nil {
		l.disconnect()
		return nil, err
	}
	return l, nil
}

func (l *loan) connect(ctx context.Context) error {
	conn, err := l.handle.DB.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connecting to database %s: %w", l.Name, err)
	}
	return conn.Close() // into the pool
}

// begin does what cannot be done before a spare's test has come.
func (l *loan) begin(ctx context.Context) error {
	if beginner, ok := l.shift.admin.(Beginner); ok {
		if err := beginner.Begin(ctx, l.Lease); err != nil {
			return err
		}
	}
	if l.handle.DB.Stats().OpenConnections > 0 {
		return nil
	}
	return l.connect(ctx)
}

// disconnect closes a handle that no test has had.
func (l *loan) disconnect() {
	_ = handle.Close(l.handle) // the connection was never used
}

// release shuts the test out, and leaves the rest to the background. It fails
// only while the database is still this test's, so it is safe to call again then.
func (l *loan) release(ctx context.Context) error {
	l.keepPlan.cancel()
	sh := l.shift
	defer sh.keepAwake(ctx)()
	if l.ended.Swap(true) {
		// An earlier call failed, and has left the shift.
		sh, err := sh.join(ctx)
		if err != nil {
			return err
		}
		defer sh.leave()
		return sh.dropNow(ctx, l.entry)
	}
	defer sh.leave()
	fencer, fences := sh.admin.(Fencer)
	fenced := fences && fencer.Fence(ctx, l.Lease) == nil && sh.advance(ctx, &l.entry, inventory.Used, sh.runID) == nil
	switch reused := l.stock.giveBack(l, fenced && !handle.Impersonated(l.handle)); {
	case reused:
		return nil
	case fenced && !sh.existing():
		return sh.dropBehind(ctx, l.entry)
	}
	// An existing server has no reaper, and cannot be retired. So the test waits, and hears of a failure.
	return sh.dropNow(ctx, l.entry)
}
