//go:build unix

package run

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
)

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // good even after go test has deleted the binary
	}
	return os.Executable()
}

// detached keeps the terminal's signals, and those sent to the test's process
// group, from a process.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// closeInheritedOnExec keeps descriptors that this process was given, such as a
// fuzz worker's pipes, from its children. Their other ends wait for them to close.
func closeInheritedOnExec() {
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

func ignoreBrokenPipe() { signal.Ignore(syscall.SIGPIPE) }

func killGroup(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }
