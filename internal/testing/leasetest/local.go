//go:build unix

package leasetest

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/localtest"
)

// ShortLeasing matches the subtests of [Run] that need only one server between them, for
// a test named TestLeasing.
const ShortLeasing = "^TestLeasing$/^(EachTest|AKilledRuns|AFailedTests|ASuccess)"

// LocalRuns holds patterns for go test's -run flag, which choose among a package's tests.
type LocalRuns struct {
	// AsRoot and AsUser are the short forms. One that is empty is left out.
	AsRoot, AsUser string
	// Full is run as both users under [Soak], in place of the short forms.
	Full string
}

// RunLocally runs some of the package's tests again on local servers, with no Docker
// engine, as root and as an ordinary user. The test must run as root.
func RunLocally(t *testing.T, runs LocalRuns) {
	if *Soak {
		runs.AsRoot, runs.AsUser = runs.Full, runs.Full
	}
	for name, pattern := range map[string]string{"root": runs.AsRoot, "daemon": runs.AsUser} {
		if pattern == "" {
			continue
		}
		t.Run("As_"+name, func(t *testing.T) {
			t.Parallel()
			output, err := LocalCommand(t, name, "-test.v", "-test.run="+pattern).CombinedOutput()
			if err != nil || !strings.Contains(string(output), "--- PASS") {
				t.Errorf("%s: %v\n%s", pattern, err, output)
			}
		})
	}
}

// LocalCommand returns a command that runs this test binary as the named user, with a home
// folder and a local engine of its own. The engine's servers end with t.
func LocalCommand(t testing.TB, userName string, args ...string) *exec.Cmd {
	account, err := user.Lookup(userName)
	expect.NoError(t, err)
	uid, err := strconv.Atoi(account.Uid)
	expect.NoError(t, err)
	gid, err := strconv.Atoi(account.Gid)
	expect.NoError(t, err)
	// Another user may be unable to reach go test's folder, or the checkout.
	home := localtest.OpenFolder(t, "")
	self, err := os.Executable()
	expect.NoError(t, err)
	program, err := os.ReadFile(self)
	expect.NoError(t, err)
	syscall.ForkLock.RLock() // a child that inherits the open file would keep it from being run
	err = os.WriteFile(filepath.Join(home, "test"), program, 0o755)
	syscall.ForkLock.RUnlock()
	expect.NoError(t, err)
	if _, err := os.Stat("testdata"); err == nil {
		expect.NoError(t, os.CopyFS(filepath.Join(home, "testdata"), os.DirFS("testdata")))
	}
	servers := localtest.Folder(t)
	expect.NoError(t, os.Chown(home, uid, gid))
	expect.NoError(t, os.Chown(servers, uid, gid))
	cmd := exec.CommandContext(t.Context(), filepath.Join(home, "test"), args...)
	cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	cmd.Env = append(localtest.Env(servers), "PATH="+os.Getenv("PATH"), "HOME="+home)
	return cmd
}
