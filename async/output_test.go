package async_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
)

func TestFailuresReadWellInGoTestOutput(t *testing.T) {
	t.Parallel()
	childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			t.Error(async.Timebox(t.Context(), refuse, async.Options{Interval: 7 * time.Second}))
			t.Error(async.SettleWithin(t.Context(), "the flush", time.Second, func() error { <-t.Context().Done(); return nil }))
		})
	}), "gave up after 5 attempts (timed out after 30s): connection refused", "the flush did not settle: timed out after 1s")
}

func TestAPanicInAbandonedWorkEndsTheProcess(t *testing.T) {
	t.Parallel()
	childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		release := make(chan struct{})
		_ = async.SettleWithin(t.Context(), "the flush", 0, func() error { <-release; panic("disk on fire") })
		close(release)
		time.Sleep(time.Minute)
	}), "panic: the flush: disk on fire")
}
