package state_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

func TestHoldersTakeTurnsAndLeaveNoFile(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	var holders atomic.Int32
	var rivals sync.WaitGroup
	for range 8 {
		rivals.Go(func() {
			for range 200 {
				unlock, err := state.Lock(t.Context(), "the key")
				if err != nil {
					t.Error(err)
					return
				}
				if holders.Add(1) > 1 {
					t.Error("two hold the lock")
				}
				runtime.Gosched()
				holders.Add(-1)
				unlock()
			}
		})
	}
	rivals.Wait()
	dir, err := state.Dir("locks")
	if err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 && runtime.GOOS != "windows" {
		t.Errorf("the locks left are %v (%v)", left, err)
	}
}

func TestAWaitThatEndsNamesTheKeyAndTheCause(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	cause := errors.New("the time is up")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if _, err := state.Lock(ctx, "the key"); !errors.Is(err, cause) || !strings.Contains(err.Error(), "the key") {
		t.Errorf("got %v", err)
	}
}
