package emulator

import (
	"context"
	"errors"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// timeRange reads the parameters "since" and "until". A zero time means no
// bound.
func timeRange(call *service.Call) (since, until time.Time, err error) {
	var bounds [2]time.Time
	for i, name := range []string{"since", "until"} {
		at, err := filters.Timestamp(call.Query().Get(name))
		if err != nil {
			return since, until, err
		}
		if at.Unix() != 0 {
			bounds[i] = at
		}
	}
	return bounds[0], bounds[1], nil
}

// errUntilReached ends a stream when the clock reaches its "until" parameter.
var errUntilReached = errors.New("the time to stream until has come")

// untilContext ends with the request, or when the emulator's clock reaches until.
func untilContext(call *service.Call, until time.Time) (context.Context, func()) {
	if until.IsZero() {
		return call.Context(), func() {}
	}
	ctx, cancel := context.WithCancelCause(call.Context())
	stop := call.Instance.AtFunc(until, func() { cancel(errUntilReached) })
	if !call.Instance.Now().Before(until) {
		cancel(errUntilReached)
	}
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
