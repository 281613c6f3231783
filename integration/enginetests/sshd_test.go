//go:build engine && testbed

package enginetests_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// interposeSSH puts an ssh on PATH that notes each of its logins, and finds the
// configuration of the hosts that tests make.
func interposeSSH() (remove func(), err error) {
	next, err := exec.LookPath("ssh")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "enginetests")
	if err != nil {
		return nil, err
	}
	os.Setenv(loginsVariable, dir)
	os.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	script := fmt.Sprintf(`#!/bin/sh
for word; do [ "$previous" != -S ] || socket=$word; previous=$word; done
case " $* " in *" ControlMaster=yes "* | " -N "*) ;; *) exec /usr/bin/ssh "$@" ;; esac
echo "$$ ${socket%%/*}" >>"%[1]s/$word.runs"
[ -e "%[1]s/$word.config" ] || exec %[2]s "$@"
exec /usr/bin/ssh -F "%[1]s/$word.config" "$@"
`, dir, next)
	return func() { os.RemoveAll(dir) }, os.WriteFile(filepath.Join(dir, "ssh"), []byte(script), 0o700)
}

// sshHost is a name that the interposed ssh knows.
type sshHost string

func (h sshHost) url() string { return "ssh://" + string(h) }

func (h sshHost) file(extension string) string {
	return filepath.Join(os.Getenv(loginsVariable), string(h)+"."+extension)
}

type sshRun struct {
	pid    int
	folder string
}

func (h sshHost) runs(t testing.TB) (runs []sshRun) {
	for line := range strings.Lines(string(expect.Value(os.ReadFile(h.file("runs")))(t))) {
		pid, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		runs = append(runs, sshRun{expect.Value(strconv.Atoi(pid))(t), folder})
	}
	return runs
}

// kill kills the latest ssh.
func (h sshHost) kill(t testing.TB) {
	runs := h.runs(t)
	last := runs[len(runs)-1]
	expect.NoError(t, syscall.Kill(last.pid, syscall.SIGKILL))
	expect.Eventually(t, last.ended)
}

func (r sshRun) ended() error {
	// A zombie has no command line.
	if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", r.pid)); strings.Contains(string(command), r.folder) {
		return fmt.Errorf("ssh %d still runs", r.pid)
	}
	return nil
}

func (r sshRun) leftNothing() error {
	if err := r.ended(); err != nil {
		return err
	}
	return absent(r.folder)
}

func absent(path string) error {
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		return fmt.Errorf("%s is still there (%w)", path, err)
	}
	return nil
}

func freePort(t testing.TB) int {
	listener := expect.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// startSSHD starts a real sshd on loopback, whose logins reach the testbed's
// engine. Its limits are the default ones, but for these lines of sshd_config.
func startSSHD(t testing.TB, settings ...string) sshHost {
	t.Helper()
	h, dir, port := sshHost("private-"+run.RandomID()), t.TempDir(), freePort(t)
	for _, key := range []string{"host", "user"} {
		expect.Value(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, key)).Output())(t)
	}
	write(t, h.file("known"), string(h)+" "+string(expect.Value(os.ReadFile(dir+"/host.pub"))(t)))
	write(t, h.file("config"), fmt.Sprintf(`HostName 127.0.0.1
Port %d
IdentityFile %s/user
IdentitiesOnly yes
HostKeyAlias %s
UserKnownHostsFile %s
KexAlgorithms curve25519-sha256
`, port, dir, h, h.file("known")))
	write(t, dir+"/config", strings.Join(settings, "\n")+fmt.Sprintf(`
ListenAddress 127.0.0.1:%d
HostKey %[2]s/host
AuthorizedKeysFile %[2]s/user.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
PermitUserRC no
SetEnv HOME=/nonexistent DOCKER_HOST=%[3]s PATH=%[4]s:/usr/bin:/bin
`, port, dir, localHost(), filepath.Dir(expect.Value(exec.LookPath("docker"))(t))))
	sshd := exec.Command("/usr/sbin/sshd", "-D", "-E", dir+"/log", "-f", dir+"/config")
	expect.NoError(t, sshd.Start())
	t.Cleanup(func() {
		_ = sshd.Process.Kill()
		_ = sshd.Wait()
	})
	expect.Eventually(t, func() error {
		if log, _ := os.ReadFile(dir + "/log"); !strings.Contains(string(log), "Server listening") {
			return fmt.Errorf("sshd does not listen: %s", log)
		}
		return nil
	})
	return h
}

func write(t testing.TB, path, text string) {
	t.Helper()
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o700))
}
