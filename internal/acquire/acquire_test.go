package acquire_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/spytest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

type timed struct {
	testing.TB
	deadline time.Time
}

func (t timed) Deadline() (time.Time, bool) { return t.deadline, true }

func TestTheContextEndsShortlyBeforeTheTestsDeadline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for left, want := range map[time.Duration]time.Duration{
			10 * time.Minute:       10 * time.Second,
			30 * time.Second:       3 * time.Second,
			2 * time.Second:        500 * time.Millisecond,
			100 * time.Millisecond: 50 * time.Millisecond,
		} {
			deadline := time.Now().Add(left)
			ctx, cancel := acquire.Context(timed{t, deadline})
			<-ctx.Done()
			cancel()
			if reserve := time.Until(deadline); reserve != want || !errors.Is(context.Cause(ctx), acquire.ErrDeadline) {
				t.Errorf("with %v left, it ended %v early (%v), want %v", left, reserve, context.Cause(ctx), want)
			}
		}
	})
}

// bubbled is a spy that has the deadline of a test in a bubble.
type bubbled struct {
	testing.TB
	test *testing.T
}

func (b bubbled) Deadline() (time.Time, bool) { return b.test.Deadline() }

func TestOnlyATestInABubbleIsRefused(t *testing.T) {
	t.Parallel()
	acquire.OutsideBubble(t)
	synctest.Test(t, func(t *testing.T) {
		spytest.Fails(t, func(spy testing.TB) { acquire.OutsideBubble(bubbled{spy, t}) }, "before synctest.Test")
	})
}

func TestTheContextWorksInABubbleAndInACleanupFunction(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() {
			ctx, cancel := acquire.Context(t)
			defer cancel()
			if _, limited := ctx.Deadline(); limited || ctx.Err() != nil {
				t.Errorf("got %v", ctx)
			}
		})
	})
}

func TestGoTestShowsOurErrorAndNotATimeoutPanic(t *testing.T) {
	t.Parallel()
	output := childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		ctx, cancel := acquire.Context(t)
		defer cancel()
		<-ctx.Done()
		t.Fatal(context.Cause(ctx))
	}, "-test.timeout=1s"), "the test's deadline is near")
	if strings.Contains(output, "panic") {
		t.Error(output)
	}
}

func TestCleanupHasALiveBoundedContextAndItsErrorFailsTheTest(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		spytest.Fails(t, func(t testing.TB) {
			acquire.Cleanup(t, "the volume", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		}, "cleaning up the volume: context deadline exceeded")
		if took := time.Since(start); took != fixture.CleanupTimeout {
			t.Errorf("it took %v", took)
		}
	})
}

func TestOnceRepeatsOnlyUntilASuccess(t *testing.T) {
	t.Parallel()
	calls, busy := 0, errors.New("busy")
	cleanup := fixture.Once(func(context.Context) error {
		if calls++; calls == 1 {
			return busy
		}
		return nil
	})
	if err := cleanup(t.Context()); !errors.Is(err, busy) {
		t.Errorf("the first call gave %v", err)
	}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if err := cleanup(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	if callers.Wait(); calls != 2 {
		t.Errorf("it ran %d times", calls)
	}
}

func TestProgressSpeaksAfterASecondThenEveryFiveUntilStopped(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for work, want := range map[time.Duration]string{999 * time.Millisecond: "", 12 * time.Second: "1s\n6s\n11s\n"} {
			got := spytest.Run(t, func(t testing.TB) {
				start := time.Now()
				stop := acquire.Progress(t, func() string { return time.Since(start).String() })
				time.Sleep(work)
				stop()
				stop()
				time.Sleep(time.Minute)
			})
			if got.Log != want {
				t.Errorf("work of %v logged %q, want %q", work, got.Log, want)
			}
		}
	})
}
