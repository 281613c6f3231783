package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

const (
	// maxAhead is the most spares that a session clones ahead for one template.
	maxAhead = inventory.MaxSparesOfTemplate
	// maxPendingAhead is how many of them it makes at once while no test waits. It
	// is small because those under way when the process exits are wasted.
	maxPendingAhead = 2
	// resetTarget is how many databases, leased or spare, it clones ahead for if it can
	// reset them. Used databases come back sooner than new ones can be built.
	resetTarget = 3
	// If it can recycle them, it starts with minRecycleTarget, since the connection of each
	// spare is wasted when the process exits. It adds one for every growEvery tests, so
	// that a long row of quick tests does not wait.
	minRecycleTarget, maxRecycleTarget, growEvery = 2, 5, 12
	// maxReset is the most spares that it holds by resetting used databases.
	maxReset = 16
	// maxPools is the number of templates for which it holds spares. Pools in use may exceed it.
	maxPools = 8
)

// sparePool is a session's supply of fresh databases from one template.
type sparePool struct {
	session  *adminSession
	key      string // the schema's
	template ledger.Entry

	// These are guarded by session.mu.
	adoptable []ledger.Entry // spares that earlier sessions left
	spares    []*Lease
	waiters   []chan delivery
	pending   int // clones and resets under way
	leased    int
	taken     int // acquisitions so far
}

type delivery struct {
	lease *Lease
	err   error
}

func (s *adminSession) openPool(ctx context.Context, schema Schema, progress Progress) (*sparePool, error) {
	if err := s.releaseOldSpares(ctx); err != nil {
		return nil, err
	}
	template, v, err := s.findTemplate(ctx, schema, progress)
	if err != nil {
		return nil, err
	}
	pool := &sparePool{session: s, key: schema.Key, template: template}
	for _, e := range v.entries {
		if e.State == inventory.Spare && e.Template == template.Name && !v.ownerAlive(ctx, e) {
			pool.adoptable = append(pool.adoptable, e)
		}
	}
	if v.err != nil {
		return nil, v.err
	}
	return pool, nil
}

// releaseOldSpares gives up the spares of the least recently used pools, so that
// their templates can be evicted even if this process never goes idle.
func (s *adminSession) releaseOldSpares(ctx context.Context) (err error) {
	var spares []*Lease
	var count int
	var bytes int64
	s.mu.Lock()
	s.recent = slices.DeleteFunc(s.recent, func(p *sparePool) bool {
		count++
		bytes += p.template.Bytes * maxAhead
		if count <= maxPools && bytes <= s.server.Budget || p.leased+p.pending+len(p.waiters) > 0 {
			return false
		}
		// An acquisition that found the pool a moment ago can still use it.
		s.pools.forget(p.key, p)
		spares, p.spares = append(spares, p.spares...), nil
		return true
	})
	s.mu.Unlock()
	for _, spare := range spares {
		spare.Client.Close()
		unowned := spare.entry
		unowned.Owner = ""
		_, swapErr := s.ledger.Swap(ctx, spare.entry, unowned)
		err = errors.Join(err, swapErr)
	}
	return err
}

// take hands out a spare, if the server's state is want.
func (p *sparePool) take(ctx context.Context, want serverState) (*Lease, error) {
	s := p.session
	if err := s.requireState(ctx, want); err != nil {
		return nil, err
	}
	l, err := p.next(ctx)
	if err != nil {
		if changed := s.requireState(ctx, want); is[SpoiledError](changed) {
			return nil, changed // that may be why a clone failed
		}
		return nil, err
	}
	err = l.begin(ctx)
	// Unless the entry became ours, the database may be another process's by now.
	if err != nil && l.entry.State == inventory.Leased {
		err = errors.Join(err, s.abandon(ctx, l.entry))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		p.leased--
		return nil, err
	}
	p.replenish()
	return l, nil
}

// next waits for whichever database is fresh first.
func (p *sparePool) next(ctx context.Context) (*Lease, error) {
	s := p.session
	mine := make(chan delivery, 1)
	s.mu.Lock()
	s.recent = slices.Insert(slices.DeleteFunc(s.recent, func(other *sparePool) bool { return other == p }), 0, p)
	p.taken++
	p.waiters = append(p.waiters, mine)
	if p.serveWaiters(); len(mine) == 0 {
		p.replenish()
	}
	s.mu.Unlock()
	select {
	case d := <-mine:
		return d.lease, d.err
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(mine) > 0 {
		d := <-mine
		return d.lease, d.err
	}
	p.waiters = slices.DeleteFunc(p.waiters, func(w chan delivery) bool { return w == mine })
	return nil, fmt.Errorf("waiting for a clone of the template: %w", context.Cause(ctx))
}

// serveWaiters gives spares to waiters. The caller holds session.mu.
func (p *sparePool) serveWaiters() {
	for len(p.spares) > 0 && len(p.waiters) > 0 {
		p.waiters[0] <- delivery{lease: p.spares[0]}
		p.spares, p.waiters = p.spares[1:], p.waiters[1:]
		p.leased++
	}
}

// wanted is how many spares to have. It grows with demand, so that a schema that
// is used once costs little, and shrinks for a large template.
func (p *sparePool) wanted() int {
	if p.taken == 1 && len(p.waiters) > 0 && len(p.adoptable) == 0 {
		return 0 // a spare's clone would slow down the one that the first test waits for
	}
	n := min(p.taken, maxAhead)
	if p.template.Run != "" {
		n = min(p.taken-1, maxAhead) // no later run would use the spare
	}
	switch features, inUse := p.session.admin.Features(), p.leased+len(p.waiters); {
	case features.Recycle != nil:
		n = min(n, min(minRecycleTarget+p.taken/growEvery, maxRecycleTarget)-inUse)
	case features.Reset:
		n = min(n, resetTarget-inUse)
	}
	return max(min(n, int(p.session.server.Budget/max(p.template.Bytes, 1))), 0)
}

// replenish starts as many clones as waiters and spares need. The caller holds session.mu.
func (p *sparePool) replenish() {
	s := p.session
	for !s.closed && len(p.spares)+p.pending < len(p.waiters)+p.wanted() && p.pending < max(len(p.waiters), maxPendingAhead) {
		p.pending++
		s.background.Go(func() { p.deliver(p.supply(s.ctx)) })
	}
}

// deliver ends one clone or reset. A failure goes to the first waiter if there are
// now more waiters than clones and resets under way. Otherwise it is discarded: if
// its cause lasts, a later acquisition gets the error.
func (p *sparePool) deliver(l *Lease, err error) {
	p.session.mu.Lock()
	defer p.session.mu.Unlock()
	p.pending--
	if err == nil {
		p.spares = append(p.spares, l)
		p.serveWaiters()
		p.replenish()
	} else if len(p.waiters) > p.pending {
		p.waiters[0] <- delivery{err: err}
		p.waiters = p.waiters[1:]
	}
}

// supply adopts a spare, or recycles a leftover, or else clones the template.
func (p *sparePool) supply(ctx context.Context) (*Lease, error) {
	for e, ok := p.nextAdoptable(); ok; e, ok = p.nextAdoptable() {
		if adopted, err := p.session.claim(ctx, &e, inventory.Spare, e.Run); err != nil {
			return nil, err
		} else if adopted {
			return p.openOrDrop(ctx, e)
		}
	}
	for {
		used, ok := p.session.leftovers.take(func(e ledger.Entry) bool { return e.Template == p.template.Name })
		if !ok {
			break
		}
		if e, ok := p.recycle(ctx, used); ok {
			return p.makeSpare(ctx, e)
		}
	}
	e, err := p.clone(ctx)
	if err != nil {
		return nil, err
	}
	return p.makeSpare(ctx, e)
}

func (p *sparePool) nextAdoptable() (e ledger.Entry, ok bool) {
	p.session.mu.Lock()
	defer p.session.mu.Unlock()
	if ok = len(p.adoptable) > 0; ok {
		e, p.adoptable = p.adoptable[0], p.adoptable[1:]
	}
	return e, ok
}

func (p *sparePool) clone(ctx context.Context) (ledger.Entry, error) {
	s := p.session
	select {
	case s.cloneSlots <- struct{}{}:
		defer func() { <-s.cloneSlots }()
	case <-ctx.Done():
		return ledger.Entry{}, ctx.Err()
	}
	e, err := p.addEntry(ctx)
	if err != nil {
		return e, err
	}
	if err := s.admin.Clone(ctx, e.Template, e.Name); err != nil {
		return e, errors.Join(fmt.Errorf("cloning the template: %w", err), s.drop(ctx, e), p.evicted(ctx))
	}
	return e, nil
}

// evicted returns errEvicted if the ledger shows that the pool's template is gone.
func (p *sparePool) evicted(ctx context.Context) error {
	v, err := p.session.readLedger(ctx)
	if err != nil {
		return err
	}
	if e, _ := v.find(p.template.ID); e.Name != p.template.Name || e.State != inventory.Template {
		return errEvicted
	}
	return nil
}

// addEntry notes that a copy of the template is about to be made under a new name.
func (p *sparePool) addEntry(ctx context.Context) (ledger.Entry, error) {
	e := p.session.newEntry(inventory.Making)
	e.Template = p.template.Name
	_, err := p.session.ledger.Add(ctx, e)
	return e, err
}

// makeSpare lists a fresh database as a spare, which ends with its template and not with the run.
func (p *sparePool) makeSpare(ctx context.Context, e ledger.Entry) (*Lease, error) {
	err := p.session.advance(ctx, &e, inventory.Spare, p.template.Run)
	if errors.Is(err, errTakenOver) {
		// The other process may have removed the entry before the database appeared.
		err = errors.Join(err, p.session.abandon(ctx, e))
	}
	if err != nil {
		return nil, err
	}
	return p.openOrDrop(ctx, e)
}

func (p *sparePool) openOrDrop(ctx context.Context, e ledger.Entry) (*Lease, error) {
	s := p.session
	l, err := s.open(ctx, e, p)
	if err != nil && ctx.Err() == nil && s.advance(ctx, &e, inventory.Used, s.server.Run) == nil {
		err = errors.Join(err, s.drop(ctx, e))
	}
	return l, err
}
