package scratch

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

const watchdogRole reexec.Role = "scratch-watchdog"

func init() { watchdogRole.Serve(watch) }

// startWatchdog starts the watchdog, and does not wait until it is ready. The pipe buffers
// what is written to it, and the watchdog sees it closed whenever it gets to read.
func startWatchdog(owner string) (*os.File, error) {
	stdin, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	if err := watchdogRole.Orphan(stdin, nil, owner); err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	return pipe, nil
}

// watch reads temporary folders until its parent is gone, and then removes the
// parent's directories from them.
func watch(args []string) error {
	var roots []string
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if root, err := strconv.Unquote(lines.Text()); err == nil {
			roots = append(roots, root)
		}
	}
	// The parent's other children may have files open for a moment longer, and its
	// crash reporter holds the lock of any directory that it may yet keep.
	// This does not use package async, which the emulator must not link.
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if err := removeOwnedBy(roots, args[0]); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// removeOwnedBy removes an owner's directories, except the kept ones. A directory that is
// still locked is an error.
func removeOwnedBy(roots []string, owner string) (err error) {
	var busy error
	matches := func(dir string) bool {
		if Owner(dir) != owner {
			return false
		}
		if layout.InUse(dir) {
			busy = fmt.Errorf("%s is still locked", dir)
			return false
		}
		return !kept(dir)
	}
	for _, root := range roots {
		err = errors.Join(err, removeMatching(root, matches))
	}
	return errors.Join(err, busy)
}

// Prunable lists the kept and abandoned directories in the temporary folder.
func Prunable() ([]string, error) {
	return layout.List(os.TempDir(), func(dir string) bool { return kept(dir) || abandoned(dir) })
}

func removeMatching(root string, matches func(dir string) bool) error {
	dirs, err := layout.List(root, matches)
	for _, dir := range dirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// abandoned reports whether dir's owner has died without keeping it.
func abandoned(dir string) bool { return layout.Abandoned(dir) && !kept(dir) }
