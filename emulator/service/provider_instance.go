package service

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Instance is one branch of one namespace, until a reset, checkout, restore or
// Close ends it. The branch then gets a new Instance, so a goroutine that is
// left from before cannot write to the new state. All its methods are safe for
// concurrent use.
type Instance struct {
	ns     *namespace
	branch string
	ctx    context.Context
	cancel context.CancelCauseFunc
	state  atomic.Pointer[state]
	live   sync.Map // *Live[T] → func() T

	// Guarded by ns.mu.
	head      *checkpoint // nil in a temporary instance for a read at an earlier checkpoint
	nextTimer *clockTimer

	mu      sync.Mutex
	watches map[watchKey]map[*watch]struct{}
	onEnd   []func()
	ended   bool // the onEnd functions have run, or are running
}

func (ns *namespace) newInstance(branch string, s *state) *Instance {
	in := &Instance{ns: ns, branch: branch, watches: map[watchKey]map[*watch]struct{}{}}
	in.ctx, in.cancel = context.WithCancelCause(context.Background())
	in.state.Store(s)
	return in
}

// Namespace returns the name of the instance's namespace.
func (in *Instance) Namespace() string { return in.ns.name }

// Branch returns the name of the instance's branch.
func (in *Instance) Branch() string { return in.branch }

// Context ends with the instance. Its cause wraps [ErrEnded].
func (in *Instance) Context() context.Context { return in.ctx }

// Now returns the time, in UTC, on the namespace's clock.
func (in *Instance) Now() time.Time { return in.ns.clock.now() }

// MemoryLimit returns the runtime's [Limits.MaxMemoryBytes].
func (in *Instance) MemoryLimit() int64 { return in.ns.rt.memory.limit }

// View returns the committed state, to read. It takes no lock, and later
// commits do not change what it shows.
func (in *Instance) View() *Tx {
	return &Tx{in: in, state: in.state.Load(), now: in.Now()}
}

// Update runs fn as a transaction, which commits if fn returns nil and
// otherwise leaves no trace. A namespace runs one transaction at a time, so fn
// must not block, or call Update or a method of [Admin]. On an ended instance,
// Update fails with [ErrEnded].
func (in *Instance) Update(fn func(*Tx) error) error {
	_, err := in.update(fn)
	return err
}

func (in *Instance) update(fn func(*Tx) error) (*Tx, error) {
	in.ns.mu.Lock()
	defer in.ns.mu.Unlock()
	return in.updateLocked(in.Now(), fn)
}

func (in *Instance) updateLocked(now time.Time, fn func(*Tx) error) (*Tx, error) {
	if in.ctx.Err() != nil {
		return nil, context.Cause(in.ctx)
	}
	tx := &Tx{in: in, state: in.state.Load(), now: now, writing: true}
	err := fn(tx)
	tx.writing = false
	if err != nil {
		return nil, err
	}
	if tx.modified {
		w := write{state: tx.state, replaces: in, newHead: tx.accepted, growth: tx.growth, limited: tx.limited, headroom: tx.headroom}
		if err := in.ns.rt.memory.admit(w, func() { in.state.Store(tx.state) }); err != nil {
			return nil, err
		}
	}
	if in.head != nil {
		if tx.accepted {
			tx.checkpoint = in.checkpointLocked().id
		}
		if slices.ContainsFunc(tx.changes, func(c change) bool { return c.c == &pendingTimers.c }) {
			in.scheduleTimersLocked()
		}
	}
	for _, fn := range tx.onCommit {
		fn()
	}
	in.publish(tx)
	return tx, nil
}

// AfterFunc calls fn once d has passed on the namespace's clock, unless stop is
// called or the instance ends first. When a test advances the clock, the due
// functions run in order before the advance returns, so fn must not block or
// move the clock. It may call Update. For a delay that a checkpoint or snapshot
// should include, use a [Timer].
func (in *Instance) AfterFunc(d time.Duration, fn func()) (stop func()) {
	return in.AtFunc(in.Now().Add(d), fn)
}

// AtFunc is [Instance.AfterFunc] for an instant, which may have passed. Use it
// to count from an earlier reading of the clock, such as [Tx.Now]: a test may
// have moved the clock since.
func (in *Instance) AtFunc(due time.Time, fn func()) (stop func()) {
	timer := in.ns.clock.schedule(in, due, fn)
	return func() { in.ns.clock.cancel(timer) }
}

// Go runs fn in a goroutine with the instance's context. [Runtime.Close] waits
// for it, so it must return soon after that context ends.
func (in *Instance) Go(fn func(ctx context.Context)) {
	counted := in.ns.rt.work.begin()
	go func() {
		if counted {
			defer in.ns.rt.work.end()
		}
		fn(in.ctx)
	}()
}

// OnEnd runs fn when the instance ends: after its context has ended, and before
// the reset, checkout, restore or Close returns. If the instance has ended, fn
// runs at once. There is no way to unregister fn, so call OnEnd once for each
// instance, as in the constructor of a [Live]. For a single wait or stream, use
// the context.
func (in *Instance) OnEnd(fn func()) {
	in.mu.Lock()
	ended := in.ended
	if !ended {
		in.onEnd = append(in.onEnd, fn)
	}
	in.mu.Unlock()
	if ended {
		fn()
	}
}

// stop refuses further transactions. The caller calls finish once it has
// released ns.mu, because the provider's OnEnd functions may wait for an
// Update.
func (in *Instance) stop(reason string) {
	in.cancel(fmt.Errorf("%w: %s", ErrEnded, reason))
}

// finish cancels a stopped instance's timers, and runs its OnEnd functions.
func (in *Instance) finish() {
	in.ns.clock.cancelAll(in)
	in.mu.Lock()
	hooks := in.onEnd
	in.onEnd, in.ended = nil, true
	in.mu.Unlock()
	for _, fn := range slices.Backward(hooks) {
		fn()
	}
}

// Live gives each instance a value that is not part of checkpoints or
// snapshots, such as its open streams. Like a [Collection], it is usually a
// package variable.
type Live[T any] struct{ create func(*Instance) T }

// NewLive returns a Live whose values create makes, on first use. That can be
// inside a transaction, so create must not call Update.
func NewLive[T any](create func(*Instance) T) *Live[T] { return &Live[T]{create} }

// Of returns the instance's value.
func (l *Live[T]) Of(in *Instance) T {
	value, ok := in.live.Load(l)
	if !ok {
		value, _ = in.live.LoadOrStore(l, sync.OnceValue(func() T { return l.create(in) }))
	}
	return value.(func() T)()
}
