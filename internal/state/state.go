// Package state finds the user's private state folder, and the locks in it by
// which processes take turns.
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

// Dir returns the named folder under the user's state folder, and makes it.
func Dir(name string) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) { // the XDG rule: an empty or relative value is ignored
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("finding the state folder (set XDG_STATE_HOME): %w", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	dir := filepath.Join(base, "zukhruf-testing", name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", Unwritable(dir, err)
	}
	return dir, nil
}

// Unwritable explains a failure to write under dir.
func Unwritable(dir string, err error) error {
	return fmt.Errorf("cannot write to the state folder %s (XDG_STATE_HOME moves it): %w", dir, err)
}

// Lock waits until no other goroutine or process of this user holds key. The
// lock ends with its holder, however that dies.
func Lock(ctx context.Context, key string) (unlock func(), err error) {
	dir, err := Dir("locks")
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(key)))[:32]))
	for {
		if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
			if ctx.Err() != nil {
				return nil, fmt.Errorf("waiting for another process to finish with %s: %w", key, context.Cause(ctx))
			}
			return nil, Unwritable(dir, err)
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
