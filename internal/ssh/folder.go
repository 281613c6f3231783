package ssh

import (
	"context"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"
)

// A login's folder, and the files in it.
const (
	folderPrefix = "zukhruf-ssh1-" // the digit is the layout's version
	controlFile  = "control"
	engineFile   = "engine"
	logFile      = "log" // made once the lock is held
	exitFile     = "exit"
	lockFile     = "lock"
)

// plainAndShort matches a folder in whose name ssh expands nothing, and below
// which the control socket, with the 17 bytes that ssh adds while it makes it,
// fits the 104 bytes of macOS.
var plainAndShort = regexp.MustCompile(`^/[\w/.-]{0,52}$`)

// folder is private to the user, and locked by the process that made it.
type folder struct {
	dir  string
	lock *flock.Flock
}

func folderRoot() string {
	if dir := os.TempDir(); plainAndShort.MatchString(dir) {
		return dir
	}
	return "/tmp"
}

func newFolder() (*folder, error) {
	dir, err := os.MkdirTemp(folderRoot(), folderPrefix)
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if err = f.lock.Lock(); err == nil {
		err = os.WriteFile(f.path(logFile), nil, 0o600)
	}
	if err != nil {
		f.remove()
		return nil, err
	}
	return f, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) remove() {
	if os.RemoveAll(f.dir) != nil {
		_ = os.RemoveAll(f.dir) // the exit status of a dying ssh came in between, which happens once
	}
	_ = f.lock.Close()
}

// sweepFolders does the work of keepers that were killed along with their process.
func (h *Host) sweepFolders(ctx context.Context) {
	logs, _ := filepath.Glob(filepath.Join(folderRoot(), folderPrefix+"*", logFile)) // the pattern is valid
	for _, log := range logs {
		f := &folder{dir: filepath.Dir(log)}
		if info, err := os.Lstat(f.dir); err != nil || !info.IsDir() || !ownedByUser(info) {
			continue
		}
		f.lock = flock.New(f.path(lockFile), flock.SetFlag(os.O_RDWR))
		if free, _ := f.lock.TryLock(); free {
			h.stopOrphan(ctx, f)
			f.remove()
		}
	}
}

// stopOrphan asks the master of an abandoned folder to exit.
func (h *Host) stopOrphan(ctx context.Context, f *folder) {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	_ = h.client(ctx, f, []string{"-O", "exit"}).Run() // usually that master is dead too
}
