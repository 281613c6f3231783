// Package scratch makes temporary directories that do not outlive their
// process, however it dies, and needs no engine and no run to do it.
//
// A watchdog removes a process's directories when its pipe closes. In case the watchdog
// dies too, each directory has a lock that its process holds. The next process to use the
// same temporary folder removes the directories that are not locked.
package scratch

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/sys/lockdir"
)

const (
	// prefix ends with the version of the layout: a directory named prefix, the
	// owner and a number, which holds a lock file.
	prefix   = "zukhruf-testing-scratch-v1-"
	keptName = ".kept" // marks a directory that is to outlive its owner
)

var layout = lockdir.Layout{Prefix: prefix, LockFile: ".lock"}

// Dir is a directory that this process owns.
type Dir struct {
	Path      string
	lock      *flock.Flock // shared with the crash reporter, if the directory may be kept
	stopWatch func()
}

// process is what all of this process's directories share.
var process struct {
	sync.Mutex
	owner    string
	made     int
	roots    map[string]bool // the temporary folders that the watchdog has been told about
	watchdog *os.File        // kept reachable, or the garbage collector would close it
}

// New makes a private directory in the temporary folder.
func New() (*Dir, error) { return newIn(os.TempDir()) }

// NewSocket makes a directory for a Unix socket, and returns the socket's path.
// A socket's address holds only 103 bytes on macOS, so /tmp takes the place of a
// temporary folder with a long name.
func NewSocket() (dir *Dir, socket string, err error) {
	const longestRoot = 54
	root := os.TempDir()
	if len(root) > longestRoot || !filepath.IsAbs(root) {
		root = "/tmp"
	}
	if dir, err = newIn(root); err != nil {
		return nil, "", err
	}
	return dir, filepath.Join(dir.Path, "s"), nil
}

func newIn(root string) (*Dir, error) {
	path, err := nextPath(root)
	if err != nil {
		return nil, err
	}
	lock, err := layout.Create(path)
	if err != nil {
		return nil, err
	}
	return &Dir{Path: path, lock: lock, stopWatch: func() {}}, nil
}

func nextPath(root string) (string, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return "", err
	}
	process.Lock()
	defer process.Unlock()
	if process.watchdog == nil {
		process.owner, process.roots = strings.ToLower(rand.Text()[:12]), map[string]bool{}
		if process.watchdog, err = startWatchdog(process.owner); err != nil {
			return "", fmt.Errorf("starting the watchdog of temporary files: %w", err)
		}
	}
	if !process.roots[root] {
		process.roots[root] = true
		// If the watchdog has died, the next process removes these directories as abandoned.
		_, _ = fmt.Fprintln(process.watchdog, strconv.Quote(root))
		_ = removeMatching(root, abandoned) // a failure to remove old directories must not fail a test
	}
	process.made++
	return filepath.Join(root, fmt.Sprintf("%s%s-%d", prefix, process.owner, process.made)), nil
}

// Remove removes the directory with all that is in it, and may be repeated.
func (d *Dir) Remove() error {
	d.stopWatch()
	// Windows cannot remove a file that is open, so the lock goes first.
	return errors.Join(d.lock.Close(), os.RemoveAll(d.Path))
}
