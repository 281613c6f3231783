package lease

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// Lease is a fresh database with its client, from when it is ready for a test
// until that test has ended.
type Lease struct {
	Name   string
	Client Client
	// Warnings are about earlier tests' databases that could not be dropped. They
	// are not this test's fault, and should not fail it.
	Warnings []error

	session *adminSession
	pool    *sparePool // nil unless it is a clone
	entry   ledger.Entry
	ended   atomic.Bool
}

func (s *adminSession) lease(ctx context.Context, schema Schema, progress Progress) (l *Lease, err error) {
	if s.admin.Features().Templates {
		l, err = s.leaseClone(ctx, schema, progress)
	} else {
		l, err = s.leaseMigrated(ctx, schema, progress, "")
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		l.Warnings, s.warnings = s.warnings, nil
	}
	return l, err
}

// leaseClone hands out a spare, or applies the schema again if it cannot be cloned.
func (s *adminSession) leaseClone(ctx context.Context, schema Schema, progress Progress) (*Lease, error) {
	pool, err := s.pools.get(ctx, schema.Key, func() (*sparePool, error) { return s.openPool(ctx, schema, progress) })
	if err != nil {
		return nil, err
	}
	migratedState := serverState(pool.template.Note)
	if err := s.requireState(ctx, migratedState); err != nil {
		return nil, err
	}
	known, unclonable := s.server.unclonable.Load(pool.template.Name)
	if !unclonable {
		l, err := pool.take(ctx)
		if !errors.Is(err, ErrNoClone) {
			return l, err
		}
		known, _ = s.server.unclonable.LoadOrStore(pool.template.Name, err)
	}
	cause := known.(error)
	if migratedState != s.baseline { // the schema has made roles, and cannot make them twice
		return nil, PermanentError{cause}
	}
	return s.leaseMigrated(ctx, schema, progress, " ("+cause.Error()+")")
}

// leaseMigrated creates and migrates a database while the test waits. why ends its
// report of progress.
func (s *adminSession) leaseMigrated(ctx context.Context, schema Schema, progress Progress, why string) (_ *Lease, err error) {
	defer progress(func() string { return "creating and migrating a " + s.server.Kind + " database" + why })()
	e := s.newEntry(inventory.Making)
	if _, err := s.ledger.Add(ctx, e); err != nil {
		return nil, err
	}
	leased := false
	defer func() { // also if the schema's code panics or ends the test
		if !leased {
			err = errors.Join(err, s.abandon(ctx, e))
		}
	}()
	if _, err := s.createMigrated(ctx, schema, e.Name); err != nil {
		return nil, err
	}
	l, err := s.open(ctx, e, nil)
	if err != nil {
		return nil, err
	}
	if err := l.begin(ctx); err != nil {
		return nil, err
	}
	leased = true
	return l, nil
}

func (s *adminSession) open(ctx context.Context, e ledger.Entry, pool *sparePool) (*Lease, error) {
	client, err := s.admin.Open(ctx, e.Name, e.Template)
	if err != nil {
		return nil, err
	}
	return &Lease{Name: e.Name, Client: client, session: s, pool: pool, entry: e}, nil
}

// begin gives the database to a test. If that fails, it closes the client.
func (l *Lease) begin(ctx context.Context) error {
	err := l.session.advance(ctx, &l.entry, inventory.Leased, l.session.server.Run)
	if err == nil {
		err = l.Client.Begin(ctx)
	}
	if err != nil {
		l.Client.Close()
	}
	return err
}

// Release shuts the test out of the database, and leaves the rest to the
// background. It fails only while no other test can have the database, and may
// then be called again. It must not be called after it has succeeded.
func (l *Lease) Release(ctx context.Context) error {
	s := l.session
	defer s.server.Host.KeepAwake(ctx)()
	if l.ended.Swap(true) {
		// An earlier call failed, and has left the session.
		s, err := s.server.join(ctx)
		if err != nil {
			return err
		}
		defer s.leave()
		return s.dropNow(ctx, l.entry)
	}
	defer s.leave()
	reusable, err := l.Client.Fence(ctx)
	fenced := err == nil && s.advance(ctx, &l.entry, inventory.Used, s.server.Run) == nil
	switch reused := l.pool.giveBack(l, fenced && reusable); {
	case reused:
		return nil
	case fenced && !s.server.Existing:
		return s.dropBehind(ctx, l.entry)
	}
	// An existing server has no reaper, and cannot be retired. So the test waits, and hears of a failure.
	return s.dropNow(ctx, l.entry)
}

// Keep ends the lease, and leaves the database as it is.
func (l *Lease) Keep(ctx context.Context) error {
	s := l.session
	defer s.server.Host.KeepAwake(ctx)()
	l.ended.Store(true)
	defer s.leave()
	l.pool.giveBack(l, false)
	return l.MarkKept(ctx)
}

// MarkKept has the database outlive this process unless it is released. The lease goes on.
func (l *Lease) MarkKept(ctx context.Context) error {
	return l.session.advance(ctx, &l.entry, inventory.Kept, l.session.server.Run)
}

// Ended reports whether Release or Keep has been called.
func (l *Lease) Ended() bool { return l.ended.Load() }

// ServerExit returns why the shared server has exited, or nil if it runs. Call it
// before the lease ends.
func (l *Lease) ServerExit(ctx context.Context) error {
	defer l.session.server.Host.KeepAwake(ctx)()
	return l.session.explainExit(ctx)
}
