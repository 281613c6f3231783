package lease

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

const (
	// idleTimeout is how long a shift outlasts its last lease. It is short enough
	// that a check for leaked goroutines sees none of ours.
	idleTimeout = 150 * time.Millisecond
	// maxClones and maxDrops bound one process's work in the background. A cleanup
	// waits while maxDrops are under way, so used databases cannot pile up.
	maxClones = 4
	maxDrops  = 4
)

// shift is one stretch of a process's work on a server: an Admin, the spares
// that it holds ready, and its work in the background. When it ends, by idleness
// or by death, all that it owned in the ledger is anybody's.
type shift struct {
	*server
	admin  Admin
	ledger Ledger
	owner  string
	// baseline is a shared server's state before any test or schema.
	baseline serverState

	// running ends when a shared server exits, with the explanation as its cause.
	running context.Context
	exited  context.CancelCauseFunc

	stocks registry[*stock] // by the plan's key
	clones chan struct{}
	drops  chan struct{}

	ctx        context.Context // of the background
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu    sync.Mutex
	users int // acquisitions and leases
	idle  *time.Timer
	ended bool
	// warnings are about old debris that could not be dropped. The next acquisition logs them.
	warnings []error
	ready    map[*loan]bool // spares with an open pool
	open     []*stock       // those in stocks, the most recently used first
}

// join returns the current shift, which lasts at least until leave is called.
func (s *server) join(ctx context.Context) (*shift, error) {
	for {
		begun := false
		sh, err := s.shifts.get(ctx, "", func() (*shift, error) {
			begun = true
			return s.begin(ctx)
		})
		if err != nil || begun || sh.enter() {
			return sh, err
		}
		s.shifts.forget("", sh)
	}
}

// begin returns a new shift that has one user.
func (s *server) begin(ctx context.Context) (*shift, error) {
	if s.outdated(ctx) {
		return nil, errOutdated
	}
	sh := &shift{
		server: s, owner: run.RandomID(), users: 1, ready: map[*loan]bool{},
		clones: make(chan struct{}, maxClones), drops: make(chan struct{}, maxDrops),
	}
	var err error
	sh.admin, err = s.dialect.Connect(ctx, Server{
		Login: loginOf(&s.base), Driver: s.driver, Existing: s.existing(), GivenPassword: s.givenPassword, Owner: sh.owner, Run: s.runID,
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to the server at %s port %d: %w", s.base.Host, s.base.Port, err)
	}
	sh.ledger = sh.admin.Ledger()
	sh.ctx, sh.cancel = context.WithCancel(context.Background())
	sh.running, sh.exited = context.WithCancelCause(context.Background())
	sh.watchExit()
	v, err := sh.look(ctx)
	if err == nil {
		err = sh.loadBaseline(ctx, v)
	}
	if err == nil {
		err = v.sweep(ctx)
	}
	if err != nil {
		sh.leave()
		return nil, err
	}
	return sh, nil
}

func (sh *shift) enter() bool {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if !sh.ended {
		sh.users++
	}
	return !sh.ended
}

func (sh *shift) leave() {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	switch sh.users--; {
	case sh.users > 0:
	case sh.idle == nil:
		sh.idle = time.AfterFunc(idleTimeout, sh.endIfIdle)
	default:
		sh.idle.Reset(idleTimeout)
	}
}

func (sh *shift) endIfIdle() {
	sh.mu.Lock()
	ending := sh.users == 0 && !sh.ended
	sh.ended = sh.ended || ending
	sh.mu.Unlock()
	if !ending {
		return
	}
	sh.cancel()
	sh.background.Wait()
	// No spare may have a connection of ours once it is anybody's.
	for l := range sh.ready {
		l.disconnect()
	}
	_ = sh.admin.Close() // nobody is left to tell, and the sessions end regardless
}

// entry returns a new entry of this shift and this run, for a new name.
func (sh *shift) entry(state inventory.State) Entry {
	name := NamePrefix + run.RandomID()
	return Entry{ID: name, Name: name, State: state, Owner: sh.owner, Run: sh.runID, Stamp: now()}
}

func now() int64 { return time.Now().UnixMicro() }

// move puts e into another state, as this shift's and as runID's. It reports
// false if another process changed the entry first.
func (sh *shift) move(ctx context.Context, e *Entry, state inventory.State, runID string) (bool, error) {
	next := *e
	next.State, next.Owner, next.Run, next.Stamp = state, sh.owner, runID, now()
	moved, err := sh.ledger.Swap(ctx, *e, next)
	if moved {
		*e = next
	}
	return moved, err
}

// advance is move for an entry that nobody had a right to change.
func (sh *shift) advance(ctx context.Context, e *Entry, state inventory.State, runID string) error {
	moved, err := sh.move(ctx, e, state, runID)
	if err == nil && !moved {
		err = fmt.Errorf("database %s was swept, because this process had lost its sessions with the server", e.Name)
	}
	return err
}
