package lease

import (
	"context"
	"errors"
	"sync"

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

	// mu makes Release, Keep and MarkKept take turns.
	mu      sync.Mutex
	entry   ledger.Entry
	ended   bool // it no longer counts as a user of the session
	settled bool // it was released or kept, so the database must not be touched again
}

func (s *adminSession) lease(ctx context.Context, schema Schema, progress Progress) (*Lease, error) {
	if s.admin.Features().Templates {
		return s.leaseClone(ctx, schema, progress)
	}
	return s.leaseMigrated(ctx, schema, progress, "")
}

// leaseClone hands out a spare, or applies the schema again if it cannot be cloned.
func (s *adminSession) leaseClone(ctx context.Context, schema Schema, progress Progress) (*Lease, error) {
	pool, err := s.pools.get(ctx, schema.Key, func() (*sparePool, error) { return s.openPool(ctx, schema, progress) })
	if err != nil {
		return nil, err
	}
	migratedState := serverState(pool.template.Note)
	known, unclonable := s.server.unclonable.Load(pool.template.Name)
	if !unclonable {
		l, err := pool.take(ctx, migratedState)
		if !errors.Is(err, ErrNoClone) {
			return l, err
		}
		known, _ = s.server.unclonable.LoadOrStore(pool.template.Name, err)
	} else if err := s.requireState(ctx, migratedState); err != nil {
		return nil, err
	}
	cause := known.(error)
	if migratedState != s.baseline { // the schema has made roles, and cannot make them twice
		return nil, PermanentError{cause}
	}
	return s.leaseMigrated(ctx, schema, progress, " ("+cause.Error()+")")
}

// leaseMigrated creates and migrates a database while the test waits. why is
// added to the progress message.
func (s *adminSession) leaseMigrated(ctx context.Context, schema Schema, progress Progress, why string) (_ *Lease, err error) {
	status := "creating and migrating a " + s.server.Kind + " database" + why
	if s.server.Noun != "" {
		status = "creating a " + s.server.Noun
	}
	defer progress(func() string { return status })()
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

// Release shuts the test out of the database, and leaves the reset or drop to the
// background. If it fails, no other test gets the database, and it may be called
// again. After it has succeeded, or after Keep, it does nothing.
func (l *Lease) Release(ctx context.Context) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.settled {
		return nil
	}
	defer l.session.server.Host.KeepAwake(ctx)()
	if l.ended {
		err = l.releaseAgain(ctx)
	} else {
		l.ended = true
		err = l.release(ctx)
	}
	l.settled = err == nil
	return err
}

func (l *Lease) release(ctx context.Context) error {
	s := l.session
	defer s.leave()
	reusable, err := l.Client.Fence(ctx)
	fenced := err == nil && s.advance(ctx, &l.entry, inventory.Used, s.server.Run) == nil
	switch reused := l.pool.giveBack(l, fenced && reusable); {
	case reused:
		return nil
	case fenced && !s.server.Existing:
		return s.dropInBackground(ctx, l.entry)
	}
	// Either only a drop can shut the test out, or this is an existing server, where
	// no reaper would finish one. So the test waits, and hears of a failure.
	return s.dropOrRetire(ctx, l.entry)
}

// releaseAgain drops the database after a failed release. The lease's own session
// may have closed since.
func (l *Lease) releaseAgain(ctx context.Context) error {
	s, err := l.session.server.join(ctx)
	if err != nil {
		if l.session.server.Host.Stopped(ctx) {
			return nil
		}
		return err
	}
	defer s.leave()
	return s.dropOrRetire(ctx, l.entry)
}

// errEnded is returned for an attempt to keep a database whose lease is over.
var errEnded = errors.New("the database cannot be kept, because its lease has ended")

// Keep ends the lease, and leaves the database as it is.
func (l *Lease) Keep(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return errEnded
	}
	s := l.session
	defer s.server.Host.KeepAwake(ctx)()
	l.ended, l.settled = true, true
	defer s.leave()
	l.pool.giveBack(l, false)
	return s.advance(ctx, &l.entry, inventory.Kept, s.server.Run)
}

// MarkKept makes the database outlive this process, unless it is released first.
// The lease goes on.
func (l *Lease) MarkKept(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return errEnded
	}
	return l.session.advance(ctx, &l.entry, inventory.Kept, l.session.server.Run)
}

// Ended reports whether Release or Keep has been called.
func (l *Lease) Ended() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

// ServerExit returns why the shared server has exited, or nil if it runs. Call it
// before the lease ends.
func (l *Lease) ServerExit(ctx context.Context) error {
	defer l.session.server.Host.KeepAwake(ctx)()
	return l.session.explainExit(ctx)
}
