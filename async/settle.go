package async

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// SettleWithin runs work that cannot be cancelled, and returns its error. If
// the work is still running after timeout, or when ctx ends, it returns an
// error that names what, and leaves the work running on its own goroutine.
// Give work that takes a context a [context.WithTimeout] instead.
//
// A negative timeout leaves only the context's limit. A panic in work that is
// still awaited is raised again on the caller's goroutine; a later one ends the
// process, as on any goroutine.
func SettleWithin(ctx context.Context, what string, timeout time.Duration, work func() error) error {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()

	type outcome struct {
		err      error
		panicked any
	}
	settled := make(chan outcome)
	abandoned := make(chan struct{})
	go func() {
		result := outcome{err: fmt.Errorf("%s: %w", what, errGoexit)}
		defer func() {
			if value := recover(); value != nil {
				result.panicked = fmt.Sprintf("%s: %v\n\n%s", what, value, debug.Stack())
			}
			select {
			case settled <- result:
			case <-abandoned:
				if result.panicked != nil {
					panic(result.panicked)
				}
			}
		}()
		result.err = work()
	}()

	select {
	case result := <-settled:
		if result.panicked != nil {
			panic(result.panicked)
		}
		return result.err
	case <-ctx.Done():
		close(abandoned)
		return fmt.Errorf("%s did not settle: %w", what, contextError{ctx.Err(), context.Cause(ctx)})
	}
}

var errGoexit = errors.New("the work ended its goroutine, as t.Fatal does")
