package state

import (
	"context"
	"fmt"
)

// Guard is a lock that protects cached things from eviction. A process holds it from when
// it finds one until other processes can see that it is in use. It covers only this user's
// processes. Its value is a key, as for [Lock].
type Guard string

// Hold blocks evictions until release is called, which may be repeated. Any number of
// callers may hold a guard at once.
func (g Guard) Hold(ctx context.Context) (release func(), err error) {
	lock, err := lockOf(string(g))
	if err != nil {
		return nil, err
	}
	if _, err := lock.TryRLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

// TryEvict calls evict unless the guard is held. It ignores errors: whatever is not
// evicted now can be evicted next time, and must not fail a test.
func (g Guard) TryEvict(evict func() error) {
	lock, err := lockOf(string(g))
	if err != nil {
		return
	}
	defer lock.Close()
	if free, _ := lock.TryLock(); free {
		_ = evict()
	}
}
