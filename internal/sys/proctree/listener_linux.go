package proctree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/zukhruf-testing/zukhruf/internal/sys/tcptable"
)

// OutsiderListens reports whether a TCP port has a listener, and no process of the tree
// holds it. It reports false if it cannot tell, as on every system but Linux.
func (t *Tree) OutsiderListens(port uint16) bool {
	listeners := map[string]bool{}
	sockets, _ := tcptable.Read(os.Getpid(), port)
	for _, s := range sockets {
		if s.Listening {
			listeners["socket:["+s.Inode+"]"] = true
		}
	}
	// The program is tried first, since that saves reading the process table.
	if len(listeners) == 0 || mayHold(t.PID, listeners) {
		return false
	}
	for _, member := range (&members{root: t.monitor.Process.Pid}).list() {
		if mayHold(member.pid, listeners) {
			return false
		}
	}
	return true
}

// mayHold reports whether a process has one of the files open, or hides its files from us.
func mayHold(pid int, files map[string]bool) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	descriptors, err := os.ReadDir(dir)
	for _, descriptor := range descriptors {
		if file, err := os.Readlink(dir + descriptor.Name()); files[file] || errors.Is(err, fs.ErrPermission) {
			return true
		}
	}
	return errors.Is(err, fs.ErrPermission)
}
