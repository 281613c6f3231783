// Package lockdir makes folders that show whether their owner is alive.
//
// Each folder has a lock file, on which its owners hold a shared lock. The
// kernel releases that lock however they die. So a process that gets the
// exclusive lock knows that the owners are gone, and may clean up after them.
package lockdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// ErrInUse means that another holder has the folder's lock.
var ErrInUse = errors.New("the folder is still locked")

// Layout describes one kind of folder. Both fields are part of a stored format.
type Layout struct {
	Prefix   string // starts the name of each folder
	LockFile string // the name of the lock file in it
}

// Create makes dir, private to the user, and returns its lock, held shared. The
// caller must keep the lock reachable, or the garbage collector releases it.
//
// If another process has removed the folder before it was locked, the error
// wraps [fs.ErrNotExist].
func (l Layout) Create(dir string) (*flock.Flock, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, l.LockFile))
	err := lock.RLock()
	if err == nil {
		_, err = os.Stat(lock.Path())
	}
	if err != nil {
		// The first error is the one to report.
		_, _, _ = lock.Close(), os.Remove(lock.Path()), os.Remove(dir)
		return nil, err
	}
	return lock, nil
}

// Lock returns the lock of an existing folder, not yet held. Taking it never
// creates the file, which would bring back part of a folder that was just removed.
func (l Layout) Lock(dir string) *flock.Flock {
	return flock.New(filepath.Join(dir, l.LockFile), flock.SetFlag(os.O_RDWR))
}

// Share makes this process one of dir's owners, until release is called.
func (l Layout) Share(dir string) (release func()) {
	lock := l.Lock(dir)
	_ = lock.RLock() // it fails only if the folder has gone
	return func() { _ = lock.Close() }
}

// Claim takes dir's lock exclusively, without waiting. It fails with [ErrInUse]
// if anyone holds the lock, and with [fs.ErrNotExist] if there is no lock file.
func (l Layout) Claim(dir string) (*flock.Flock, error) {
	lock := l.Lock(dir)
	free, err := lock.TryLock()
	if err == nil && !free {
		err = ErrInUse
	}
	if err != nil {
		return nil, err
	}
	return lock, nil
}

// InUse reports whether anyone holds dir's lock.
func (l Layout) InUse(dir string) bool { return errors.Is(l.probe(dir), ErrInUse) }

// Abandoned reports whether dir has had an owner, and has none now. An owner
// adds files only after Create has returned. So a folder that holds nothing but
// its lock file is not abandoned: its owner may be just about to lock it.
func (l Layout) Abandoned(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) > 1 && l.probe(dir) == nil
}

// probe returns the error that Claim would, and leaves the lock free.
func (l Layout) probe(dir string) error {
	lock, err := l.Claim(dir)
	if err != nil {
		return err
	}
	return lock.Close()
}

// List returns the folders in root that have the prefix and that wanted accepts.
// It passes over symbolic links. A root that does not exist has no folders.
func (l Layout) List(root string, wanted func(dir string) bool) (dirs []string, err error) {
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if dir := filepath.Join(root, entry.Name()); entry.IsDir() && strings.HasPrefix(entry.Name(), l.Prefix) && wanted(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}
