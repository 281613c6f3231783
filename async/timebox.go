// Package async waits for things that give a test no signal. [Timebox] polls
// until a check passes, and [SettleWithin] bounds work that takes no context.
// Both run on the fake clock of a [testing/synctest] bubble.
package async

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	defaultTimeout  = 30 * time.Second
	defaultInterval = 250 * time.Millisecond
)

// Options set how often and for how long [Timebox] tries. The zero value tries
// every 250 ms for 30 s.
type Options struct {
	// Timeout bounds all attempts together. A negative one leaves only the
	// context's limit.
	Timeout time.Duration
	// Interval is the pause after the first failed attempt.
	Interval time.Duration
	// Backoff multiplies the pause after each attempt. It is at least 1, which
	// is the default.
	Backoff float64
	// MaxInterval caps the pause, before jitter. The default is no cap.
	MaxInterval time.Duration
	// Jitter, from 0 to 1, moves each pause at random by up to that fraction.
	Jitter float64
	// Attempts limits the number of attempts. The default is no limit.
	Attempts int
	// OnFailure is called after every failed attempt, the last one included.
	// Attempts count from 1.
	OnFailure func(attempt int, err error)
}

func (o Options) validate() error {
	switch {
	case o.Interval < 0:
		return fmt.Errorf("async: Interval is %v, want it positive", o.Interval)
	case o.MaxInterval < 0:
		return fmt.Errorf("async: MaxInterval is %v, want it positive", o.MaxInterval)
	case o.Attempts < 0:
		return fmt.Errorf("async: Attempts is %d, want it positive", o.Attempts)
	case o.Backoff != 0 && !(o.Backoff >= 1):
		return fmt.Errorf("async: Backoff is %v, want at least 1", o.Backoff)
	case !(o.Jitter >= 0 && o.Jitter <= 1):
		return fmt.Errorf("async: Jitter is %v, want 0 to 1", o.Jitter)
	}
	return nil
}

func (o Options) pauses() backoff.BackOff {
	// Stay well below the largest Duration, so that adding jitter cannot overflow.
	longest := cmp.Or(o.MaxInterval, math.MaxInt64/4)
	return &backoff.ExponentialBackOff{
		InitialInterval:     min(cmp.Or(o.Interval, defaultInterval), longest),
		Multiplier:          cmp.Or(o.Backoff, 1),
		MaxInterval:         longest,
		RandomizationFactor: o.Jitter,
	}
}

// Timebox calls fn, on the caller's goroutine and at least once, until it
// returns nil. The context that fn gets ends when the time is up, and when
// Timebox returns.
//
// An error marked with [Permanent] is returned at once, as it is. When time or
// attempts run out, the error says so and wraps the context's cause and fn's
// last error. If the last attempt failed only because time ran out, the error
// of the attempt before it is used.
func Timebox(ctx context.Context, fn func(context.Context) error, o Options) error {
	if err := o.validate(); err != nil {
		return err
	}
	ctx, cancel := withTimeout(ctx, cmp.Or(o.Timeout, defaultTimeout))
	defer cancel()

	var (
		attempts int
		last     error
		stop     error // set when an attempt itself ends the retries
	)
	attempt := func() (struct{}, error) {
		err := fn(ctx)
		if err == nil {
			return struct{}{}, nil
		}
		attempts++
		if o.OnFailure != nil {
			o.OnFailure(attempts, err)
		}
		last = errorToReport(ctx, last, err)
		if isPermanent(err) {
			stop = unmark(err)
		} else if attempts == o.Attempts && !hasEnded(ctx) {
			stop = fmt.Errorf("gave up at the limit of %s: %w", attemptsText(attempts), last)
		}
		if stop != nil {
			return struct{}{}, backoff.Permanent(errRetry)
		}
		return struct{}{}, errRetry
	}
	_, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(o.pauses()), backoff.WithMaxElapsedTime(0))
	switch {
	case err == nil:
		return nil
	case stop != nil:
		return stop
	}
	return fmt.Errorf("gave up after %s (%w): %w", attemptsText(attempts), contextError{ctx.Err(), context.Cause(ctx)}, last)
}

// errRetry is what the backoff package sees in place of fn's errors. Code under
// test may return that package's own Permanent or RetryAfter errors, which must
// not steer our loop.
var errRetry = errors.New("retry")

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
}

// hasEnded reports whether ctx has ended. If its deadline has passed, it first
// waits for ctx to notice: a connection with the same deadline can time out
// slightly earlier.
func hasEnded(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

// errorToReport chooses which of two successive errors to report. That is next,
// unless next only says that time ran out.
func errorToReport(ctx context.Context, previous, next error) error {
	switch {
	case previous == nil || !hasEnded(ctx):
		return next
	case errors.Is(next, ctx.Err()), errors.Is(next, context.Cause(ctx)), errors.Is(next, os.ErrDeadlineExceeded):
		return previous
	case next.Error() == previous.Error():
		return next
	}
	// next may be a real failure, or a driver's own wording for the timeout. Report
	// both.
	return fmt.Errorf("%w; then, as the wait ended: %w", previous, next)
}

func attemptsText(attempts int) string {
	if attempts == 1 {
		return "1 attempt"
	}
	return fmt.Sprintf("%d attempts", attempts)
}
