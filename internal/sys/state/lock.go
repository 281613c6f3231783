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
		current, err := lockCurrentFile(ctx, lock)
		if err != nil {
			if ctx.Err() != nil {
				return nil, fmt.Errorf("waiting for another process to finish with %s: %w", key, context.Cause(ctx))
			}
			return nil, Unwritable(filepath.Dir(lock.Path()), err)
		}
		if current {
			break
		}
		_ = lock.Close()
	}
	// There is no limit to the number of keys, so unlocking removes the file. On Windows it
	// stays, because an open file cannot be removed.
	return sync.OnceFunc(func() {
		_ = os.Remove(lock.Path())
		_ = lock.Close()
	}), nil
}

// lockCurrentFile waits for the lock, and reports whether the locked file is still the one
// at its path. The previous holder may remove the file after we open it and before we lock
// it. A removed file never gets its name back, so if the path names the same file before
// and after, that file is the one that was locked.
func lockCurrentFile(ctx context.Context, lock *flock.Flock) (bool, error) {
	file, err := os.OpenFile(lock.Path(), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return false, err
	}
	defer file.Close() // while it is open, no new file can take its inode number
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return false, err
	}
	before, beforeErr := file.Stat()
	after, err := os.Stat(lock.Path())
	return beforeErr == nil && err == nil && os.SameFile(before, after), nil
}
