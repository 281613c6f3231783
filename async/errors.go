package async

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Permanent marks err as one that no further attempt can mend, so that
// [Timebox] returns it at once. The mark may be wrapped, and ends only the
// innermost Timebox. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &marked{error: err, permanent: true}
}

// marked says whether an error is permanent. The outermost mark counts.
type marked struct {
	error
	permanent bool
}

func (m *marked) Unwrap() error { return m.error }

// unmark takes the permanence from err, and keeps its text and its chain.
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

// timedOut is the cause of a context that one of our own limits ended.
type timedOut time.Duration

func (t timedOut) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(t)) }
func (timedOut) Unwrap() error   { return context.DeadlineExceeded }

// ended reads as a context's cause, and matches its error too.
type ended struct{ err, cause error }

func (e ended) Error() string   { return e.cause.Error() }
func (e ended) Unwrap() []error { return []error{e.cause, e.err} }
