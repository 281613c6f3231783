package async_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

var errRefused = errors.New("connection refused")

func refuse(context.Context) error { return errRefused }

func bubble(t *testing.T, test func(t *testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// pauses returns the gaps between the attempts of a function that always fails.
func pauses(t *testing.T, o async.Options) (gaps []time.Duration) {
	var previous time.Time
	err := async.Timebox(t.Context(), func(context.Context) error {
		if !previous.IsZero() {
			gaps = append(gaps, time.Since(previous))
		}
		previous = time.Now()
		return errRefused
	}, o)
	if !errors.Is(err, errRefused) {
		t.Fatalf("got %v, want the function's error", err)
	}
	return gaps
}

func TestTimeboxTriesEveryQuarterSecondForHalfAMinute(t *testing.T) {
	bubble(t, func(t *testing.T) {
		start := time.Now()
		gaps := pauses(t, async.Options{})
		if took := time.Since(start); took != 30*time.Second {
			t.Errorf("gave up after %v", took)
		}
		if len(gaps) < 119 || slices.Min(gaps) != 250*time.Millisecond || slices.Max(gaps) != 250*time.Millisecond {
			t.Errorf("paused for %v", gaps)
		}
	})
}

func TestTimeboxStopsAtTheFirstSuccessAndReportsEachFailure(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var failed []int
		err := async.Timebox(t.Context(), func(context.Context) error {
			if len(failed) < 3 {
				return errRefused
			}
			return nil
		}, async.Options{OnFailure: func(attempt int, _ error) { failed = append(failed, attempt) }})
		if err != nil || !slices.Equal(failed, []int{1, 2, 3}) {
			t.Errorf("got %v after failures %v", err, failed)
		}
	})
}

func TestBackoffGrowsThePauseUpToItsCap(t *testing.T) {
	bubble(t, func(t *testing.T) {
		got := pauses(t, async.Options{Interval: 10, Backoff: 2, MaxInterval: 50, Attempts: 6})
		if want := []time.Duration{10, 20, 40, 50, 50}; !slices.Equal(got, want) {
			t.Errorf("paused for %v, want %v", got, want)
		}
	})
}

func TestJitterSpreadsPausesWithinItsFraction(t *testing.T) {
	bubble(t, func(t *testing.T) {
		got := pauses(t, async.Options{Interval: 100 * time.Millisecond, Jitter: 0.2, Attempts: 100})
		if low, high := slices.Min(got), slices.Max(got); low == high || low < 80*time.Millisecond || high > 120*time.Millisecond {
			t.Errorf("paused for %v to %v", low, high)
		}
	})
}

func TestANegativeTimeoutLeavesOnlyTheContextsLimitAndItsCauseIsReported(t *testing.T) {
	bubble(t, func(t *testing.T) {
		cause := errors.New("the shift is over")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Hour, cause)
		defer cancel()
		start := time.Now()
		err := async.Timebox(ctx, refuse, async.Options{Timeout: -1, Interval: 7 * time.Minute})
		if want := "gave up after 9 attempts (the shift is over): connection refused"; err.Error() != want || time.Since(start) != time.Hour {
			t.Errorf("got %q after %v, want %q", err, time.Since(start), want)
		}
		for _, want := range []error{cause, context.DeadlineExceeded, errRefused} {
			if !errors.Is(err, want) {
				t.Errorf("%v does not wrap %v", err, want)
			}
		}
	})
}

func TestAnAttemptThatIsCutOffDoesNotHideTheRealError(t *testing.T) {
	const prefix = "gave up after 2 attempts (timed out after 1s): connection refused"
	for name, c := range map[string]struct {
		cutOff func(context.Context) error
		want   string
	}{
		"context error":  {context.Context.Err, prefix},
		"cause":          {context.Cause, prefix},
		"driver's words": {func(context.Context) error { return io.EOF }, prefix + "; then, as the wait ended: EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				first := true
				err := async.Timebox(t.Context(), func(ctx context.Context) error {
					if first {
						first = false
						return errRefused
					}
					<-ctx.Done()
					return c.cutOff(ctx)
				}, async.Options{Timeout: time.Second, Attempts: 2})
				if err.Error() != c.want || !errors.Is(err, errRefused) {
					t.Errorf("got %q, want %q", err, c.want)
				}
			})
		})
	}
}

func TestTheAttemptLimitIsNamed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		err := async.Timebox(t.Context(), refuse, async.Options{Attempts: 3})
		if want := "gave up at the limit of 3 attempts: connection refused"; err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	})
}

func TestAPermanentErrorEndsOnlyTheInnermostTimebox(t *testing.T) {
	for want, permanent := range map[string]error{
		"connection refused":          async.Permanent(async.Permanent(errRefused)),
		"dialing: connection refused": fmt.Errorf("dialing: %w", async.Permanent(errRefused)),
	} {
		t.Run(want, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				calls := 0
				_ = async.Timebox(t.Context(), func(ctx context.Context) error {
					err := async.Timebox(ctx, func(context.Context) error { calls++; return permanent }, async.Options{})
					if err.Error() != want || !errors.Is(err, errRefused) {
						t.Errorf("got %q", err)
					}
					return err
				}, async.Options{Attempts: 2})
				if calls != 2 {
					t.Errorf("called %d times, want once for each outer attempt", calls)
				}
			})
		})
	}
}

func TestTheMarkersOfCodeUnderTestAreOrdinaryErrors(t *testing.T) {
	bubble(t, func(t *testing.T) {
		calls := 0
		_ = async.Timebox(t.Context(), func(context.Context) error { calls++; return backoff.Permanent(errRefused) }, async.Options{Attempts: 3})
		if calls != 3 {
			t.Errorf("called %d times", calls)
		}
	})
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]async.Options{
		"Interval":    {Interval: -1},
		"MaxInterval": {MaxInterval: -1},
		"Attempts":    {Attempts: -1},
		"Backoff":     {Backoff: 0.5},
		"Jitter":      {Jitter: math.NaN()},
	} {
		if err := async.Timebox(t.Context(), refuse, o); errors.Is(err, errRefused) || !strings.Contains(err.Error(), name) {
			t.Errorf("a bad %s gave %v", name, err)
		}
	}
}
