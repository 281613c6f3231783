package lease

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/state"
)

// guard keeps this user's processes from evicting something on an engine between
// the moments when another finds it and visibly uses it.
type guard string

func (s *site) guard(what string) guard { return guard(s.engine.Info().ID + " " + what) }

func (g guard) lock() (*flock.Flock, error) {
	dir, err := state.Dir("locks")
	return flock.New(filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(g))))), err
}

// hold keeps off evictions until release, which may be repeated. Any number may
// hold a guard at once.
func (g guard) hold(ctx context.Context) (release func(), err error) {
	lock, err := g.lock()
	if err != nil {
		return nil, err
	}
	if _, err := lock.TryRLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

// tidy calls evict unless the guard is held. What it leaves, for that
// reason or by failing, is left for the next time and must not fail a test.
func (g guard) tidy(evict func() error) {
	lock, err := g.lock()
	if err != nil {
		return
	}
	defer lock.Close()
	if free, _ := lock.TryLock(); free {
		_ = evict()
	}
}
