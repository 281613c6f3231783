package async

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Permanent marks err as one that retrying cannot fix, so that [Timebox]
// returns it at once. The result may be wrapped. If Timeboxes are nested, it
// ends only the innermost. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &marked{error: err, permanent: true}
}

// marked says whether the error that it wraps is permanent. If a chain has
// several, the outermost counts.
type marked struct {
	error
	permanent bool
}

func (m *marked) Unwrap() error { return m.error }

// unmark returns an error that is not permanent, and has the same text and
// wrapped errors as err.
func unmark(err error) error {
	mark, ok := err.(*marked) //nolint:errorlint // Only a mark on the very outside can be peeled off.
	if !ok {
		return &marked{error: err}
	}
	if isPermanent(mark.error) {
		return unmark(mark.error)
	}
	return mark.error
}

func isPermanent(err error) bool {
	mark, ok := errors.AsType[*marked](err)
	return ok && mark.permanent
}

// timedOut is the cause of a context that reached the timeout given to this
// package.
type timedOut time.Duration

func (t timedOut) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(t)) }
func (timedOut) Unwrap() error   { return context.DeadlineExceeded }

// contextError is the error for a context that has ended. Its text is that of the
// context's cause, and errors.Is matches both the cause and the context's Err.
type contextError struct{ err, cause error }

func (e contextError) Error() string   { return e.cause.Error() }
func (e contextError) Unwrap() []error { return []error{e.cause, e.err} }
