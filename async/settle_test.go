package async_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
)

func TestSettleWithinReturnsTheWorksOwnError(t *testing.T) {
	bubble(t, func(t *testing.T) {
		err := async.SettleWithin(t.Context(), "the flush", time.Minute, func() error {
			time.Sleep(59 * time.Second)
			return errRefused
		})
		if !errors.Is(err, errRefused) {
			t.Errorf("got %v", err)
		}
	})
}

func TestSettleWithinNamesWorkThatOverruns(t *testing.T) {
	bubble(t, func(t *testing.T) {
		release := make(chan error)
		defer close(release)
		err := async.SettleWithin(t.Context(), "the flush", time.Minute, func() error { return <-release })
		if want := "the flush did not settle: timed out after 1m0s"; err.Error() != want || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %q, want %q", err, want)
		}
	})
}

func TestSettleWithinRaisesAPanicInTheCaller(t *testing.T) {
	bubble(t, func(t *testing.T) {
		defer func() {
			if got := fmt.Sprint(recover()); !strings.Contains(got, "the flush: disk on fire") || !strings.Contains(got, "settle_test.go") {
				t.Errorf("recovered %s", got)
			}
		}()
		_ = async.SettleWithin(t.Context(), "the flush", time.Minute, func() error { panic("disk on fire") })
	})
}

func TestWorkThatEndsItsGoroutineIsNoSuccess(t *testing.T) {
	bubble(t, func(t *testing.T) {
		err := async.SettleWithin(t.Context(), "the flush", -1, func() error { runtime.Goexit(); return nil })
		if err == nil || !strings.Contains(err.Error(), "ended its goroutine") {
			t.Errorf("got %v", err)
		}
	})
}
