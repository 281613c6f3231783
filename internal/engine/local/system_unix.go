//go:build unix

package local

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
)

// minSharedMemory is how large /dev/shm must be to hold the servers' data. In a
// container it usually has 64 MB.
const minSharedMemory = 2 << 30

// defaultParent prefers a folder in memory. It passes over TMPDIR while it can, because
// that may differ between processes that should share servers, and is too long for a
// socket's path on macOS.
var defaultParent = sync.OnceValue(func() string {
	candidates := []string{"/var/tmp", "/tmp"}
	var shm unix.Statfs_t
	if unix.Statfs("/dev/shm", &shm) == nil && uint64(shm.Blocks)*uint64(shm.Bsize) >= minSharedMemory { //nolint:unconvert // the types differ between systems
		candidates = append([]string{"/dev/shm"}, candidates...)
	}
	for _, dir := range candidates {
		if unix.Access(dir, unix.W_OK) == nil {
			return dir
		}
	}
	return os.TempDir()
})

func checkOwnFolder(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s is not a folder that only this user can write to; it was left alone", dir)
	}
	return nil
}

// serverUser returns the user that servers run as, or nil for this process's own. Postgres
// refuses to run as root, and a test must not have root's rights through its database.
// The user postgres or mysql would not do: it owns the data of the machine's own server.
var serverUser = sync.OnceValue(func() *proctree.User {
	if os.Geteuid() != 0 {
		return nil
	}
	const usualID = 65534
	var uid, gid int
	if nobody, err := user.Lookup("nobody"); err == nil {
		uid, _ = strconv.Atoi(nobody.Uid) // ids are numbers on Unix
		gid, _ = strconv.Atoi(nobody.Gid)
	}
	return &proctree.User{UID: uint32(cmp.Or(uid, usualID)), GID: uint32(cmp.Or(gid, usualID))}
})

func runAsServerUser(cmd *exec.Cmd) {
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	if u := serverUser(); u != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID}
	}
}

// detach keeps the terminal's signals from a command of [runAsServerUser].
func detach(cmd *exec.Cmd) { cmd.SysProcAttr.Setsid = true }

func giveToServerUser(path string) error {
	if u := serverUser(); u != nil {
		return os.Lchown(path, int(u.UID), int(u.GID))
	}
	return nil
}

// signalNamed returns the signal with a name such as TERM, or 0.
func signalNamed(name string) syscall.Signal { return unix.SignalNum("SIG" + name) }
