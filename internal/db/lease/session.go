package lease

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

const (
	// idleTimeout is how long a session outlasts its last lease. It is short enough
	// that a check for leaked goroutines sees none of ours.
	idleTimeout = 150 * time.Millisecond
	// exitPatience is how long a host may take to report an exit that the server's
	// clients have already seen.
	exitPatience = 10 * time.Second

	// maxClones and maxDrops are how many of each a session runs at once. A cleanup
	// waits while maxDrops are under way, so used databases cannot pile up.
	maxClones = 4
	maxDrops  = 4
)

// adminSession is a process's connection to a server, with its spare pools and its
// work in the background. When it closes or its process dies, other processes may
// take over its ledger entries.
type adminSession struct {
	server *knownServer
	admin  Admin
	ledger ledger.Ledger
	id     string // the Owner of its ledger entries
	// baseline is a shared server's state before any test or schema.
	baseline serverState
	// lastState is the one that requireState last accepted, or nil.
	lastState atomic.Pointer[serverState]

	pools      onceMap[*sparePool] // by the schema's key
	leftovers  leftovers
	cloneSlots chan struct{} // has an element for each clone under way
	dropSlots  chan struct{} // has an element for each background drop under way

	ctx        context.Context // of the background work
	cancel     context.CancelFunc
	background sync.WaitGroup

	// running ends when the server exits, with the explanation as its cause.
	running context.Context

	// mu guards the fields below, and those of the session's spare pools.
	mu     sync.Mutex
	users  int // acquisitions and leases
	idle   *time.Timer
	closed bool
	recent []*sparePool // those that may hold spares, the most recently used first
}

// join returns the current session, which stays open at least until leave is called.
func (k *knownServer) join(ctx context.Context) (*adminSession, error) {
	for {
		opened := false
		s, err := k.sessions.get(ctx, "", func() (*adminSession, error) {
			opened = true
			return k.openSession(ctx)
		})
		if err != nil || opened || s.enter() {
			return s, err
		}
		k.sessions.forget("", s)
	}
}

// openSession returns a new session that has one user.
func (k *knownServer) openSession(ctx context.Context) (*adminSession, error) {
	if k.hadSession.Swap(true) && k.Host.Replaced(ctx) {
		return nil, errReplaced
	}
	s := &adminSession{
		server: k, id: randomID(), users: 1,
		cloneSlots: make(chan struct{}, maxClones), dropSlots: make(chan struct{}, maxDrops),
	}
	var err error
	if s.admin, err = k.Connect(ctx, s.id); err != nil {
		return nil, err
	}
	if s.ledger = s.admin.Ledger(); k.BlockHandover != nil {
		s.ledger = handoverLedger{s.ledger, k.BlockHandover}
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	var exited context.CancelCauseFunc
	s.running, exited = context.WithCancelCause(context.Background())
	s.background.Go(func() {
		if cause := k.Host.WatchExit(s.ctx); cause != nil {
			exited(cause)
		}
	})
	v, err := s.readLedger(ctx)
	if err == nil {
		err = s.loadBaseline(ctx, v)
	}
	if err == nil {
		err = s.sweep(ctx, v)
	}
	if err != nil {
		s.leave()
		return nil, err
	}
	return s, nil
}

// enter adds a user, and reports false if the session has closed.
func (s *adminSession) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.users++
	}
	return !s.closed
}

func (s *adminSession) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.users--; {
	case s.users > 0:
	case s.idle == nil:
		s.idle = time.AfterFunc(idleTimeout, s.closeIfIdle)
	default:
		s.idle.Reset(idleTimeout)
	}
}

func (s *adminSession) closeIfIdle() {
	s.mu.Lock()
	closing := s.users == 0 && !s.closed
	s.closed = s.closed || closing
	s.mu.Unlock()
	if !closing {
		return
	}
	s.cancel()
	s.background.Wait()
	// Another process may adopt a spare as soon as the session ends, so our clients go first.
	for _, pool := range s.recent {
		for _, spare := range pool.spares {
			spare.Client.Close()
		}
	}
	_ = s.admin.Close() // nobody is left to tell, and the connections end regardless
}

// explainExit returns why a shared server has exited, or nil if it runs.
func (s *adminSession) explainExit(ctx context.Context) error {
	if s.running.Err() == nil && !s.server.Existing {
		ctx, cancel := context.WithTimeout(ctx, exitPatience)
		defer cancel()
		if _, err := s.admin.Alive(ctx, s.id); err == nil || s.server.refused(err) {
			return nil
		}
		select {
		case <-s.running.Done():
		case <-ctx.Done():
		}
	}
	return context.Cause(s.running)
}

// newEntry returns an entry of this session and this run, for a new name.
func (s *adminSession) newEntry(state inventory.State) ledger.Entry {
	name := ledger.NamePrefix + randomID()
	if s.server.NewName != nil {
		name = s.server.NewName()
	}
	return ledger.Entry{ID: name, Name: name, State: state, Owner: s.id, Run: s.server.Run, Stamp: now()}
}

// randomID returns 16 hexadecimal digits.
func randomID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return hex.EncodeToString(id[:])
}

func now() int64 { return time.Now().UnixMicro() }

// claim changes e's state and run, and makes this session its owner. It reports
// false if another process changed the entry first. After an error, the change may
// or may not have been made.
func (s *adminSession) claim(ctx context.Context, e *ledger.Entry, state inventory.State, runID string) (bool, error) {
	next := *e
	next.State, next.Owner, next.Run, next.Stamp = state, s.id, runID, now()
	claimed, err := s.ledger.Swap(ctx, *e, next)
	if claimed {
		*e = next
	}
	return claimed, err
}

// advance is claim for an entry that this session owns. Another process changes such
// an entry only if this session seems dead, and advance then returns errTakenOver.
func (s *adminSession) advance(ctx context.Context, e *ledger.Entry, state inventory.State, runID string) error {
	claimed, err := s.claim(ctx, e, state, runID)
	if err == nil && !claimed {
		err = fmt.Errorf("database %s %w", e.Name, errTakenOver)
	}
	return err
}
