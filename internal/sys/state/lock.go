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
		named, err := lockNamed(ctx, lock)
		if err != nil {
			if ctx.Err() != nil {
				return nil, fmt.Errorf("waiting for another process to finish with %s: %w", key, context.Cause(ctx))
			}
			return nil, Unwritable(filepath.Dir(lock.Path()), err)
		}
		if named {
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

// lockNamed waits for the lock, and reports whether it is on the file that its
// path names: the last holder may remove the file between our opening and our
// locking it. A removed file never gets its name back, so if the path names the
// same file before and after, that is the one that was locked.
func lockNamed(ctx context.Context, lock *flock.Flock) (bool, error) {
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
