package service

import (
	"context"
	"errors"
	"sync"
)

// Change is one Put or Delete of a record.
type Change[T any] struct {
	ID string

	// Value is the record as it was put or, if Deleted, as it last was.
	Value   T
	Deleted bool
}

// Watcher receives changes in order and misses none, not even a value that a
// transaction put and then replaced. One goroutine at a time may call Next.
type Watcher[T any] struct{ w *watch }

// maxBacklog is the most changes that are queued for a watcher that has stopped
// reading.
const maxBacklog = 1 << 16

var errBacklog = errors.New("a watcher fell too far behind the changes")

type change struct {
	c             *collection
	before, after *entry
}

func (c change) addsRecord() bool { return c.before == nil && c.c != &pendingTimers.c }

type watchKey struct {
	c  *collection
	id string
}

type watch struct {
	in    *Instance
	key   watchKey
	skip  int // how many changes its transaction had made before Watch; it does not get those
	ready chan struct{}

	mu      sync.Mutex
	backlog []change
	overrun bool
}

// Watch returns a watcher of the record with this id, or of all records if id
// is empty. It gets each committed change after this call, so check the record
// and call Watch in one Update. Close it when done; if the transaction rolls
// back there is no need.
func (c *Collection[T]) Watch(tx *Tx, id string) *Watcher[T] {
	tx.mustWrite()
	w := &watch{in: tx.in, key: watchKey{&c.c, id}, skip: len(tx.changes), ready: make(chan struct{}, 1)}
	tx.watches = append(tx.watches, w)
	return &Watcher[T]{w}
}

// Next waits for the next change. With none left to deliver, it fails with the
// cause of ctx, or with [ErrEnded] if the instance ends. It also fails once it
// is 65,536 changes behind.
func (w *Watcher[T]) Next(ctx context.Context) (Change[T], error) {
	next, err := w.w.next(ctx)
	if err != nil {
		return Change[T]{}, err
	}
	if next.after == nil {
		return Change[T]{ID: next.before.id, Value: next.before.value.(T), Deleted: true}, nil
	}
	return Change[T]{ID: next.after.id, Value: next.after.value.(T)}, nil
}

// Close stops the watcher. It does nothing on a nil watcher.
func (w *Watcher[T]) Close() {
	if w == nil {
		return
	}
	in := w.w.in
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.watches[w.w.key], w.w)
	if len(in.watches[w.w.key]) == 0 {
		delete(in.watches, w.w.key)
	}
}

func (w *watch) next(ctx context.Context) (change, error) {
	var interrupted error
	for {
		w.mu.Lock()
		if len(w.backlog) > 0 {
			next := w.backlog[0]
			w.backlog[0] = change{}
			w.backlog = w.backlog[1:]
			w.mu.Unlock()
			return next, nil
		}
		if w.overrun {
			interrupted = errBacklog
		}
		w.mu.Unlock()
		if interrupted != nil {
			return change{}, interrupted
		}
		// After an interruption the loop runs once more, to deliver a change that came
		// before it.
		select {
		case <-w.ready:
		case <-ctx.Done():
			interrupted = context.Cause(ctx)
		case <-w.in.ctx.Done():
			interrupted = context.Cause(w.in.ctx)
		}
	}
}

func (w *watch) push(c change) {
	w.mu.Lock()
	if w.overrun = w.overrun || len(w.backlog) == maxBacklog; !w.overrun {
		w.backlog = append(w.backlog, c)
	}
	w.mu.Unlock()
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

// publish hands a committed transaction's changes to the watchers.
func (in *Instance) publish(tx *Tx) {
	in.mu.Lock()
	defer in.mu.Unlock()
	pending := tx.watches
	for i := 0; ; i++ {
		for ; len(pending) > 0 && pending[0].skip == i; pending = pending[1:] {
			w := pending[0]
			if in.watches[w.key] == nil {
				in.watches[w.key] = map[*watch]struct{}{}
			}
			in.watches[w.key][w] = struct{}{}
		}
		if i == len(tx.changes) {
			return
		}
		c := tx.changes[i]
		record := c.after
		if record == nil {
			record = c.before
		}
		for w := range in.watches[watchKey{c.c, ""}] {
			w.push(c)
		}
		if record.id != "" {
			for w := range in.watches[watchKey{c.c, record.id}] {
				w.push(c)
			}
		}
	}
}
