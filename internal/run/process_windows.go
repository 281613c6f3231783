package run

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

func executable() (string, error) { return os.Executable() }

// detached keeps the console's Ctrl-C from a process.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// A Windows child gets only the handles that os/exec names.
func closeInheritedOnExec() {}

// Windows has no SIGPIPE.
func ignoreBrokenPipe() {}

// Only the supervisor names a group, and it does not run on Windows.
func killGroup(int) {}
