package state

import (
	"context"
	"fmt"
)

// Guard keeps this user's processes from evicting something between the moments
// when another finds it and visibly uses it. Its value is a key, as for [Lock].
type Guard string

// Hold keeps off evictions until release, which may be repeated. Any number may
// hold a guard at once.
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

// Tidy calls evict unless the guard is held. What it leaves, for that reason or
// by failing, is left for the next time and must not fail a test.
func (g Guard) Tidy(evict func() error) {
	lock, err := lockOf(string(g))
	if err != nil {
		return
	}
	defer lock.Close()
	if free, _ := lock.TryLock(); free {
		_ = evict()
	}
}
