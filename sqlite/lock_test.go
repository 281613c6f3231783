package sqlite

import (
	"context"
	"errors"
	"sync"
	"testing"
)

func TestAWaiterThatGivesUpLeavesTheLockToTheNext(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	mu.Lock()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := lockOrGiveUp(ctx, &mu); !errors.Is(err, context.Canceled) {
		t.Fatalf("waiting with a cancelled context gave %v", err)
	}
	go mu.Unlock()
	if err := lockOrGiveUp(t.Context(), &mu); err != nil {
		t.Fatal(err)
	}
	defer mu.Unlock()
	if mu.TryLock() {
		t.Error("the waiter returned without holding the lock")
	}
}
