package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/crash"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// keepPlan is what was arranged, when a test got its database, for keeping that
// database if the test fails or the process crashes. It is nil unless the user
// asks for keeping.
type keepPlan struct {
	message   string    // says how to reach the kept database
	note      *run.Note // nil on an existing server, which has no record
	stopWatch func()
	settled   sync.Once
}

// planKeeping notes a database in a container. Name is how zukhruf ps will list
// it, and keepCommand is as for [run.Run.NoteDatabase].
func (d *Dialect) planKeeping(e *engine.Engine, h *database.Handle, name, test string, keepCommand []string) (*keepPlan, error) {
	r, err := run.Current()
	if err != nil {
		return nil, err
	}
	access := run.Access{
		URL: h.URL, Forward: e.ForwardCommand(h.Port), Container: h.ContainerID,
		Client:    []string{"sh", "-c", d.Client, "client"},
		ClientEnv: []string{"ZUKHRUF_USER=" + h.User, "ZUKHRUF_PASSWORD=" + h.Password, "ZUKHRUF_DATABASE=" + h.Name},
	}
	p := &keepPlan{message: fmt.Sprintf("kept database %s at %s%s\n`zukhruf connect %s` opens it, and `zukhruf prune` removes it",
		h.Name, h.URL, engine.ForwardAdvice(access.Forward), name)}
	if p.note, err = r.NoteDatabase(e, name, test, access, keepCommand); err != nil {
		return nil, err
	}
	p.stopWatch, err = p.note.KeepOnCrash(p.message)
	return p, err
}

// carryOut records that the database is kept, and tells the test.
func (p *keepPlan) carryOut(t testing.TB) (err error) {
	t.Helper()
	if p == nil {
		return nil
	}
	kept := false
	p.settled.Do(func() {
		if p.stopWatch(); p.note != nil {
			err = p.note.Advance(run.Kept)
		}
		kept = err == nil
	})
	if kept {
		t.Log(p.message)
	}
	return err
}

// cancel undoes the plan of a database that is being removed.
func (p *keepPlan) cancel() {
	if p == nil {
		return
	}
	p.settled.Do(func() {
		if p.stopWatch(); p.note != nil {
			_ = p.note.Forget() // or else the reaper does
		}
	})
}

// planKeeping does nothing unless the user asks for keeping.
func (l *loan) planKeeping(ctx context.Context, t testing.TB) (err error) {
	t.Helper()
	sh := l.shift
	switch {
	case !acquire.KeepRequested(t):
		return nil
	case !sh.existing():
		l.keepPlan, err = sh.dialect.planKeeping(sh.engine, l.handle, l.Name, t.Name(), sh.dialect.Scripts.KeepCommand(sh.runID, l.Name))
		return err
	}
	// On an existing server, any other process drops a leased database as soon as
	// this one has died. So it counts as kept from now until the test passes.
	if err := sh.advance(ctx, &l.entry, inventory.Kept, sh.runID); err != nil {
		return err
	}
	l.keepPlan = &keepPlan{message: fmt.Sprintf("kept database %s at %s\nit is dropped after a day", l.Name, sh.keptURL(l))}
	l.keepPlan.stopWatch, err = crash.Watch(t.Name(), crash.Message(l.keepPlan.message))
	return err
}

// keep leaves a failed test's database as it is.
func (l *loan) keep(ctx context.Context, t testing.TB) error {
	t.Helper()
	if l.keepPlan == nil { // the variable was set after the acquisition
		return l.handle.Cleanup(ctx)
	}
	sh := l.shift
	defer sh.keepAwake(ctx)()
	l.ended.Store(true)
	defer sh.leave()
	l.stock.giveBack(l, false)
	// The note comes first, so that prune can find whatever the ledger says is kept.
	err := l.keepPlan.carryOut(t)
	if err == nil {
		err = sh.advance(ctx, &l.entry, inventory.Kept, sh.runID)
	}
	return errors.Join(err, handle.Close(l.handle))
}

// keptURL leaves out a password that is the user's own, since logs travel.
func (sh *shift) keptURL(l *loan) string {
	login := loginOf(l.handle)
	if login.Password == sh.base.Password {
		login.Password = ""
	}
	_, url := sh.driver.Render(login)
	return url
}
