package engine

import (
	"context"
	"time"

	"github.com/containerd/errdefs"

	"github.com/zukhruf-testing/zukhruf/async"
)

// Refused reports whether err is the engine's own answer. After any other failure, the
// call may have taken effect or may still do so.
func Refused(err error) bool {
	return rejected(err) || errdefs.IsInternal(err) || errdefs.IsUnavailable(err)
}

// rejected reports whether the engine would give the same refusal again.
func rejected(err error) bool {
	return errdefs.IsNotFound(err) || errdefs.IsInvalidArgument(err) || errdefs.IsConflict(err) ||
		errdefs.IsUnauthorized(err) || errdefs.IsPermissionDenied(err) || errdefs.IsNotImplemented(err)
}

// Retry repeats a call that is safe to repeat, a few times, while it fails for
// a reason that may pass.
func Retry(ctx context.Context, call func(context.Context) error) error {
	return async.Timebox(ctx, func(ctx context.Context) error {
		err := call(ctx)
		if rejected(err) {
			return async.Permanent(err)
		}
		return err
	}, async.Options{Timeout: -1, Attempts: 3, Interval: 20 * time.Millisecond, Backoff: 4})
}
