package lease

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// leftoverPatience is how long a dead session's clone waits for a pool to recycle
// it. It is less than idleTimeout, so that the session is still there to drop it.
const leftoverPatience = 100 * time.Millisecond

// giveBack notes that a lease has ended, and reports whether the pool has taken
// its database to reuse it. A nil pool takes none.
func (p *sparePool) giveBack(l *Lease, reusable bool) bool {
	if p == nil {
		return false
	}
	s := p.session
	s.mu.Lock()
	defer s.mu.Unlock()
	p.leased--
	if !reusable || !s.admin.Features().reuses() || len(p.spares)+p.pending >= len(p.waiters)+maxReset {
		return false
	}
	p.pending++
	s.background.Go(func() {
		if e, ok := p.reset(s.ctx, l); ok {
			p.deliver(p.makeSpare(s.ctx, e))
		} else {
			p.deliver(p.supply(s.ctx))
		}
	})
	return true
}

// reset makes a fresh database of a used one if it can, and drops what is left.
// dropInBackground fails here only if the session closes, which leaves the entry to a sweep.
func (p *sparePool) reset(ctx context.Context, used *Lease) (fresh ledger.Entry, ok bool) {
	s := p.session
	if s.admin.Features().Recycle != nil {
		return p.recycle(ctx, used.entry)
	}
	fresh = used.entry
	var err error
	if s.server.RenameOnReset {
		defer func() { _ = s.dropInBackground(ctx, used.entry) }()
		fresh, err = p.addEntry(ctx)
	}
	if err == nil && used.Client.Reset(ctx, fresh.Name) == nil {
		return fresh, true
	}
	_ = s.dropInBackground(ctx, fresh)
	return fresh, false
}

// recycle is reset by [Features.Recycle], which needs no client.
func (p *sparePool) recycle(ctx context.Context, used ledger.Entry) (fresh ledger.Entry, ok bool) {
	s := p.session
	fresh, err := p.addEntry(ctx)
	if err == nil {
		err = s.admin.Features().Recycle(ctx, p.template.Name, used.Name, fresh.Name)
	}
	if err != nil {
		_ = s.dropInBackground(ctx, fresh)
	}
	if err != nil || s.ledger.Remove(ctx, used) != nil {
		_ = s.dropInBackground(ctx, used)
	}
	return fresh, err == nil
}

// leftovers holds the clones that a session has taken over from dead ones. A test
// process exits as soon as its last test ends, so it nearly always leaves some.
type leftovers struct {
	mu      sync.Mutex
	entries []ledger.Entry
}

// take removes and returns the first entry that matches.
func (l *leftovers) take(match func(ledger.Entry) bool) (e ledger.Entry, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.entries, match)
	if i < 0 {
		return e, false
	}
	e = l.entries[i]
	l.entries = slices.Delete(l.entries, i, i+1)
	return e, true
}

// isRecyclable reports whether an entry that a sweep would drop can be a leftover.
func (s *adminSession) isRecyclable(e ledger.Entry) bool {
	isClone := e.ID == e.Name && e.Template != ""
	return s.admin.Features().Recycle != nil && isClone && e.State.CanBeHandedOver()
}

// offerLeftover drops e, unless a pool soon takes it.
func (s *adminSession) offerLeftover(e ledger.Entry) {
	s.leftovers.mu.Lock()
	defer s.leftovers.mu.Unlock()
	s.leftovers.entries = append(s.leftovers.entries, e)
	s.background.Go(func() {
		select {
		case <-time.After(leftoverPatience):
		case <-s.ctx.Done():
			return
		}
		if _, unwanted := s.leftovers.take(func(other ledger.Entry) bool { return other == e }); unwanted {
			_ = s.dropInBackground(s.ctx, e) // fails only if the session closes
		}
	})
}
