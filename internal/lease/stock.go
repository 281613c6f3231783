package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

const (
	// maxAhead is the most spares that a process makes ahead for one template.
	maxAhead = inventory.MaxSparesOfTemplate
	// maxReset is the most that it holds by resetting used databases.
	maxReset = 16
	// maxStocks is for how many templates it holds spares, beyond those in use.
	maxStocks = 8
	// paceStep is after how many acquisitions it works on one more spare at a time.
	paceStep = 16
)

// stock is a shift's supply of fresh databases from one template.
type stock struct {
	*shift
	key      string // the plan's
	template Entry
	turns    chan struct{} // has an element for each further clone that may be under way

	mu      sync.Mutex
	unowned []Entry // spares that earlier shifts left
	spares  []*loan
	waiters []chan delivery
	coming  int // clones and resets under way
	leased  int
	taken   int // acquisitions so far
	pace    int // turns that there are
}

type delivery struct {
	loan *loan
	err  error
}

func (sh *shift) openStock(ctx context.Context, t testing.TB, plan *migration.Plan) (*stock, error) {
	if err := sh.closeOldStocks(ctx); err != nil {
		return nil, err
	}
	template, view, err := sh.findTemplate(ctx, t, plan)
	if err != nil {
		return nil, err
	}
	st := &stock{shift: sh, key: plan.Key, template: template, turns: make(chan struct{}, maxClones)}
	for _, e := range view.entries {
		if e.State == inventory.Spare && e.Template == template.Name && !view.owned(ctx, e) {
			st.unowned = append(st.unowned, e)
		}
	}
	if view.err != nil {
		return nil, view.err
	}
	return st, nil
}

func (sh *shift) touch(st *stock) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.open = slices.Insert(slices.DeleteFunc(sh.open, func(other *stock) bool { return other == st }), 0, st)
}

// closeOldStocks lets go of spares, so that their templates can be evicted
// though this process never goes idle.
func (sh *shift) closeOldStocks(ctx context.Context) error {
	sh.mu.Lock()
	open := slices.Clone(sh.open)
	sh.mu.Unlock()
	var errs []error
	var bytes int64
	for i, st := range open {
		if bytes += st.template.Bytes * maxAhead; i < maxStocks && bytes <= sh.budget {
			continue
		}
		for _, l := range st.closeIfUnused() {
			sh.setReady(l, false)
			l.disconnect()
			unowned := l.entry
			unowned.Owner = ""
			_, err := sh.ledger.Swap(ctx, l.entry, unowned)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// closeIfUnused returns the spares of a stock that it has closed. An acquisition
// that found the stock a moment before can still use it.
func (st *stock) closeIfUnused() (spares []*loan) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.leased+st.coming+len(st.waiters) > 0 {
		return nil
	}
	st.stocks.forget(st.key, st)
	st.shift.mu.Lock()
	defer st.shift.mu.Unlock()
	st.open = slices.DeleteFunc(st.open, func(other *stock) bool { return other == st })
	spares, st.spares = st.spares, nil
	return spares
}

// take hands out a spare. When one is ready that costs one round trip, which
// also shows that the server still runs.
func (st *stock) take(ctx context.Context) (*loan, error) {
	l, err := st.next(ctx)
	if err != nil {
		return nil, err
	}
	st.setReady(l, false)
	err = st.advance(ctx, &l.entry, inventory.Leased, st.runID)
	if err == nil {
		if err = l.begin(ctx); err != nil {
			err = errors.Join(err, st.abandon(ctx, l.entry))
		}
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if err != nil {
		st.leased--
		l.disconnect()
		return nil, err
	}
	st.replenish()
	return l, nil
}

// next waits for whichever database is fresh first.
func (st *stock) next(ctx context.Context) (*loan, error) {
	mine := make(chan delivery, 1)
	st.mu.Lock()
	st.taken++
	st.waiters = append(st.waiters, mine)
	if st.match(); len(mine) == 0 {
		st.replenish()
	}
	st.mu.Unlock()
	select {
	case d := <-mine:
		return d.loan, d.err
	case <-ctx.Done():
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if len(mine) > 0 {
		d := <-mine
		return d.loan, d.err
	}
	st.waiters = slices.DeleteFunc(st.waiters, func(w chan delivery) bool { return w == mine })
	return nil, fmt.Errorf("waiting for a clone of the template: %w", context.Cause(ctx))
}

// match gives spares to waiters. The caller holds mu.
func (st *stock) match() {
	for len(st.spares) > 0 && len(st.waiters) > 0 {
		st.waiters[0] <- delivery{loan: st.spares[0]}
		st.spares, st.waiters = st.spares[1:], st.waiters[1:]
		st.leased++
	}
}

// ahead is how many spares to have. It grows with demand, so that a schema that
// is used once costs little, and shrinks for a large template.
func (st *stock) ahead() int {
	n := min(st.taken, maxAhead)
	if st.template.Run != "" {
		n = min(st.taken-1, maxAhead) // no later run would use the spare
	}
	if _, resets := st.admin.(Resetter); resets {
		// Used databases come back sooner than new ones can be built.
		n = min(n, 3-st.leased-len(st.waiters))
	}
	return max(min(n, int(st.budget/max(st.template.Bytes, 1))), 0)
}

// replenish starts as many clones as waiters and spares need. The caller holds mu.
//
// At first they take turns, unless tests are waiting. Each one under way has a
// session, and is wasted if the process's exit cuts it off, which would be much
// of a small package's work.
func (st *stock) replenish() {
	for ; st.pace < min(max(len(st.waiters), 1+st.taken/paceStep), maxClones); st.pace++ {
		st.turns <- struct{}{}
	}
	for len(st.spares)+st.coming < len(st.waiters)+st.ahead() {
		st.coming++
		st.background.Go(func() { st.deliver(st.supply(st.ctx)) })
	}
}

// deliver ends one clone or reset. A failure goes to a waiter that nothing else
// is coming for; if there is none, the next acquisition will meet it again.
func (st *stock) deliver(l *loan, err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.coming--
	if err == nil {
		st.setReady(l, true)
		st.spares = append(st.spares, l)
		st.match()
	} else if len(st.waiters) > st.coming {
		st.waiters[0] <- delivery{err: err}
		st.waiters = st.waiters[1:]
	}
}

func (sh *shift) setReady(l *loan, ready bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if ready {
		sh.ready[l] = true
	} else {
		delete(sh.ready, l)
	}
}

// supply adopts a spare, or else clones one.
func (st *stock) supply(ctx context.Context) (*loan, error) {
	for e, ok := st.nextUnowned(); ok; e, ok = st.nextUnowned() {
		if adopted, err := st.move(ctx, &e, inventory.Spare, e.Run); err != nil {
			return nil, err
		} else if adopted {
			return st.prepareOrDrop(ctx, e)
		}
	}
	e, err := st.clone(ctx)
	if err != nil {
		return nil, err
	}
	return st.shelve(ctx, e)
}

func (st *stock) clone(ctx context.Context) (Entry, error) {
	select {
	case <-st.turns:
		defer func() { st.turns <- struct{}{} }()
	case <-ctx.Done():
		return Entry{}, ctx.Err()
	}
	select {
	case st.clones <- struct{}{}:
		defer func() { <-st.clones }()
	case <-ctx.Done():
		return Entry{}, ctx.Err()
	}
	e := st.entry(inventory.Making)
	e.Template = st.template.Name
	if _, err := st.ledger.Add(ctx, e); err != nil {
		return e, err
	}
	if err := st.admin.(Cloner).Clone(ctx, e.Template, e.Name); err != nil {
		return e, errors.Join(fmt.Errorf("cloning the template: %w", err), st.drop(ctx, e))
	}
	return e, nil
}

func (st *stock) nextUnowned() (e Entry, ok bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if ok = len(st.unowned) > 0; ok {
		e, st.unowned = st.unowned[0], st.unowned[1:]
	}
	return e, ok
}

// shelve makes a fresh database a spare, which ends with its template and not with the run.
func (st *stock) shelve(ctx context.Context, e Entry) (*loan, error) {
	if err := st.advance(ctx, &e, inventory.Spare, st.template.Run); err != nil {
		return nil, err
	}
	return st.prepareOrDrop(ctx, e)
}

func (st *stock) prepareOrDrop(ctx context.Context, e Entry) (*loan, error) {
	l, err := st.prepare(ctx, e, st)
	if err != nil && ctx.Err() == nil && st.advance(ctx, &e, inventory.Used, st.runID) == nil {
		err = errors.Join(err, st.drop(ctx, e))
	}
	return l, err
}

// giveBack notes that a lease has ended, and reports whether the stock has
// taken its database to reset it. A nil stock takes none.
func (st *stock) giveBack(l *loan, reusable bool) bool {
	if st == nil {
		return false
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	st.leased--
	resetter, resets := st.admin.(Resetter)
	if !resets || !reusable || len(st.spares)+st.coming >= len(st.waiters)+maxReset {
		return false
	}
	st.coming++
	st.background.Go(func() {
		if e, ok := st.reset(st.ctx, resetter, l); ok {
			st.deliver(st.shelve(st.ctx, e))
		} else {
			st.deliver(st.supply(st.ctx))
		}
	})
	return true
}

// reset makes a fresh database of a used one if it can, and drops what is left.
func (st *stock) reset(ctx context.Context, resetter Resetter, l *loan) (fresh Entry, ok bool) {
	fresh, lease := l.entry, l.Lease
	var err error
	if st.givenPassword {
		fresh = st.entry(inventory.Making)
		fresh.Template, lease.Name = l.Template, fresh.Name
		if _, err = st.ledger.Add(ctx, fresh); err == nil {
			err = resetter.Move(ctx, l.Lease, fresh.Name)
		}
		_ = st.dropBehind(ctx, l.entry) // fails only if the shift ends; the next one sweeps
	}
	if err == nil && resetter.Reset(ctx, lease) == nil {
		return fresh, true
	}
	_ = st.dropBehind(ctx, fresh) // likewise
	return fresh, false
}
