// Package solo is a [testing.TB] for acquisitions where there is no test: in a
// TestMain, a command or an example.
package solo

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"time"
)

// Options say how a T behaves.
type Options struct {
	Name     string
	Deadline time.Time // zero for none
	Output   io.Writer // gets the log; as in a test, only once the T has failed
	Verbose  bool      // unless this is set
}

// T is a test that its caller runs.
type T struct {
	testing.TB // nil: only there for the interface's unexported method

	options Options
	ctx     context.Context
	cancel  context.CancelFunc

	mu              sync.Mutex
	failed, skipped bool
	held            strings.Builder
	cleanups        []func()
}

// New returns a T, which the caller must finish.
func New(o Options) *T {
	t := &T{options: o}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// Run runs test and its cleanups, and reports whether it passed.
func Run(o Options, test func(testing.TB)) bool {
	t := New(o)
	t.Call(func() { test(t) })
	t.Finish()
	return !t.Failed()
}

// Call gives f a goroutine that FailNow can end. A panic ends the process, and
// the run's reaper cleans up.
func (t *T) Call(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

// Finish runs the cleanups, last first, and any that they add.
func (t *T) Finish() {
	t.cancel()
	for {
		t.mu.Lock()
		n := len(t.cleanups) - 1
		if n < 0 {
			t.mu.Unlock()
			return
		}
		cleanup := t.cleanups[n]
		t.cleanups = t.cleanups[:n]
		t.mu.Unlock()
		t.Call(cleanup)
	}
}
