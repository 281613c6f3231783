package lease

import (
	"context"
	"errors"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
)

// keep leaves a failed test's database as it is.
func (l *loan) keep(ctx context.Context, t testing.TB) error {
	t.Helper()
	sh := l.shift
	defer sh.keepAwake(ctx)()
	l.ended.Store(true)
	defer sh.leave()
	l.stock.giveBack(l, false)
	advice, until := "", "it is dropped after a day"
	var err error
	if !sh.existing() {
		advice, until = sh.engine.KeptAdvice(l.handle.Port), "`zukhruf prune` removes it"
		err = sh.run.KeepDatabase(sh.engine, l.Name, t.Name())
	}
	if err == nil {
		err = sh.advance(ctx, &l.entry, inventory.Kept, sh.runID)
	}
	if err == nil {
		t.Logf("kept database %s at %s%s; %s", l.Name, sh.keptURL(l), advice, until)
	}
	return errors.Join(err, handle.Close(l.handle))
}

// keptURL leaves out a password that is the user's own, since logs travel.
func (sh *shift) keptURL(l *loan) string {
	login := loginOf(l.handle)
	if sh.existing() && login.Password == sh.base.Password {
		login.Password = ""
	}
	_, url := sh.driver.Render(login)
	return url
}
