package state

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 5 * time.Millisecond

func lockOf(key string) (*flock.Flock, error) {
	dir, err := Dir("locks")
	return flock.New(filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(key))))), err
}

// Lock waits until no other goroutine or process of this user holds key. The
// lock ends with its holder, however that dies.
func Lock(ctx context.Context, key string) (unlock func(), err error) {
	lock, err := lockOf(key)
	if err != nil {
		return nil, err
	}
	for {
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			if ctx.Err() != nil {
				return nil, fmt.Errorf("waiting for another process to finish with %s: %w", key, context.Cause(ctx))
			}
			return nil, Unwritable(filepath.Dir(lock.Path()), err)
		}
		if stillNamed(lock) {
			break
		}
		_ = lock.Close()
	}
	// Keys come and go, so the file must too. Windows removes no open file, and keeps it.
	return sync.OnceFunc(func() {
		_ = os.Remove(lock.Path())
		_ = lock.Close()
	}), nil
}

// stillNamed is false if the last holder removed the file between our opening
// and our locking it.
func stillNamed(lock *flock.Flock) bool {
	held, heldErr := lock.Stat()
	named, err := os.Stat(lock.Path())
	return heldErr == nil && err == nil && os.SameFile(held, named)
}
