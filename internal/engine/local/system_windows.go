package local

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
)

// On Windows the temporary folder is private to the user, and servers run as that user.

func defaultParent() string { return os.TempDir() }

func checkOwnFolder(string) error { return nil }

func serverUser() *proctree.User { return nil }

func runAsServerUser(*exec.Cmd) {}

// detach keeps the console's Ctrl-C from a command.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func giveToServerUser(string) error { return nil }

// signalNamed returns 0 for all signals but KILL, since Windows has no others.
func signalNamed(name string) syscall.Signal {
	if name == "KILL" {
		return syscall.SIGKILL
	}
	return 0
}
