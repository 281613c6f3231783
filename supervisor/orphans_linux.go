package supervisor

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process the parent of tests that outlive go test. A
// container's first process may never wait for them, and until somebody does
// they count as members of their group.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) } // if this fails, orphans are killed without the grace period

// groupLives waits for the adopted members that have exited, and reports whether any is left.
func groupLives(group int) bool {
	for {
		if pid, err := syscall.Wait4(-group, nil, syscall.WNOHANG, nil); pid <= 0 {
			return err == nil
		}
	}
}
