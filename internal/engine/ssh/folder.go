package ssh

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/sys/lockdir"
)

// A login's folder, and the files in it.
const (
	folderPrefix = "zukhruf-ssh1-" // the digit is the layout's version
	controlFile  = "control"
	engineFile   = "engine"
	logFile      = "log"
	exitFile     = "exit"
)

var layout = lockdir.Layout{Prefix: folderPrefix, LockFile: "lock"}

// plainAndShort matches a temporary folder that can hold a control socket. Its
// name has no character that ssh expands. It is short enough for the socket's
// path, with the 17 bytes that ssh appends at first, to fit the 104 bytes of macOS.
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
	dir := filepath.Join(folderRoot(), folderPrefix+rand.Text()[:10])
	lock, err := layout.Create(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir, lock: lock}
	if err := os.WriteFile(f.path(logFile), nil, 0o600); err != nil {
		f.remove()
		return nil, err
	}
	return f, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) remove() {
	if os.RemoveAll(f.dir) != nil {
		_ = os.RemoveAll(f.dir) // a dying ssh may have written its exit status meanwhile
	}
	_ = f.lock.Close()
}

// sweepFolders ends the logins whose process and keeper were both killed, and
// removes their folders.
func (h *Host) sweepFolders(ctx context.Context) {
	dirs, _ := layout.List(folderRoot(), func(dir string) bool { // old folders must not block a login
		info, err := os.Lstat(dir)
		return err == nil && ownedByUser(info) && layout.Abandoned(dir)
	})
	for _, dir := range dirs {
		if lock, err := layout.Claim(dir); err == nil {
			f := &folder{dir: dir, lock: lock}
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
