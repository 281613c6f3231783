// Package acquire is the one place where fixtures meet [testing.TB]: how long
// an acquisition may wait, how its cleanup runs, and how it reports progress.
package acquire

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// ErrDeadline is the cause of a [Context] that the test's deadline ended.
var ErrDeadline = errors.New("the test's deadline is near (see go test -timeout)")

// Context returns the context of one acquisition. It ends shortly before the
// test's deadline, so that the user reads our error and not a timeout panic.
// It does not derive from t.Context, because a cleanup function may acquire.
func Context(t testing.TB) (context.Context, context.CancelFunc) {
	deadline, _ := deadlineOf(t) // a bubble's fake clock cannot keep one
	if deadline.IsZero() {
		return context.WithCancel(context.Background())
	}
	reserve := min(max(time.Until(deadline)/10, 500*time.Millisecond), time.Until(deadline)/2, 10*time.Second)
	return context.WithDeadlineCause(context.Background(), deadline.Add(-reserve), ErrDeadline)
}

// OutsideBubble fails a test that is in a synctest bubble. Connections and
// goroutines that the process shares would belong to that bubble, and its end
// would be a deadlock that stops every test.
func OutsideBubble(t testing.TB) {
	t.Helper()
	if _, bubble := deadlineOf(t); bubble {
		t.Fatal("a fixture on an engine or a server cannot be acquired in a synctest bubble: acquire it before synctest.Test")
	}
}

// deadlineOf returns the zero time for a test with no deadline.
func deadlineOf(t testing.TB) (deadline time.Time, bubble bool) {
	timed, ok := t.(interface{ Deadline() (time.Time, bool) })
	if !ok {
		return time.Time{}, false
	}
	// Deadline panics inside a synctest bubble, and nothing else reveals one.
	defer func() { bubble = recover() != nil }()
	deadline, _ = timed.Deadline()
	return deadline, false
}

// Cleanup runs cleanup when the test ends, on a bounded context of its own,
// and reports its error as a failure of the test that names what.
func Cleanup(t testing.TB, what string, cleanup func(context.Context) error) {
	t.Helper()
	t.Cleanup(func() {
		t.Helper()
		ctx, cancel := context.WithTimeout(context.Background(), fixture.CleanupTimeout)
		defer cancel()
		if err := cleanup(ctx); err != nil {
			t.Errorf("cleaning up %s: %v", what, err)
		}
	})
}

// CleanupWithin is [Cleanup] for one that waits on the user's code: for at most
// patience, and never into the test's deadline.
func CleanupWithin(t testing.TB, what string, patience time.Duration, cleanup func(context.Context) error) {
	t.Helper()
	Cleanup(t, what, func(context.Context) error {
		ctx, cancel := Context(t)
		defer cancel()
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
		return cleanup(ctx)
	})
}

// Progress logs status once work has taken a second, and every five seconds
// after that. Nothing is logged once stop has returned.
func Progress(t testing.TB, status func() string) (stop func()) {
	quit := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for wait := time.Second; ; wait = 5 * time.Second {
			select {
			case <-quit:
				return
			case <-time.After(wait):
				t.Log(status())
			}
		}
	})
	return sync.OnceFunc(func() {
		close(quit)
		reporter.Wait()
	})
}
