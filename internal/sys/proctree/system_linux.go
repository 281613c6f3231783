package proctree

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptsOrphans is true if the monitor has a child for as long as the tree has a process.
var adoptsOrphans bool

// prepareMonitor runs in the monitor, before it starts the program with the given attributes.
func prepareMonitor(program *syscall.SysProcAttr) error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is not mounted for this PID namespace, so the program's children could not be found")
	}
	// In case the monitor itself is killed. The signal comes when the starting thread ends,
	// and that is the main thread, since the monitor runs in an init function.
	program.Pdeathsig = syscall.SIGKILL
	adoptsOrphans = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil // emulators such as QEMU may refuse
	return nil
}

func processTable() (table []processInfo) {
	entries, _ := os.ReadDir("/proc") // prepareMonitor has checked it
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := lookUp(pid); ok {
				table = append(table, p)
			}
		}
	}
	return table
}

func lookUp(pid int) (p processInfo, ok bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // the process may be gone
	// The fields after the program's name, which may itself hold spaces and parentheses.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return p, false
	}
	p.pid = pid
	_, err := fmt.Sscan(fields[1]+" "+fields[3]+" "+fields[19], &p.parent, &p.session, &p.started)
	return p, err == nil
}
