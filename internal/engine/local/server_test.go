//go:build unix

package local_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/localtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// useFakeProgram gives the test a local engine, and a server program that only sleeps. It
// returns the program's folder.
func useFakeProgram(t *testing.T) string {
	localtest.UseEngine(t)
	dir := localtest.OpenFolder(t, "")
	install(t, dir, "acmed", `[ "$1" != --version ] || exec echo acmed 3.1.4
echo ready; exec /bin/sleep 600`)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return dir
}

// options describes a server that runs script first.
func options(script string) docker.Options {
	return docker.Options{
		Image: "acme:3", Port: 7000, Ready: docker.ReadyLog("^ready$"),
		Local: &docker.Local{Programs: []string{"acmed"}, Images: []string{"acme"}, Script: script + "\n" + `exec "$0" "$@"`},
	}
}

// withChild is a script that starts a child in the background, and notes its id and its own.
const withChild = `sleep 600 & echo $! $$ >pids`

func shell(t testing.TB, s *docker.Service, script string) string {
	t.Helper()
	result, err := s.Exec(context.Background(), "sh", "-c", script)
	expect.NoError(t, err)
	return strings.TrimSpace(result.Stdout)
}

// wantGone waits until a server's folder and processes are gone.
func wantGone(t *testing.T, folder, pids string) {
	t.Helper()
	expect.Eventually(t, func() error {
		for word := range strings.FieldsSeq(pids) {
			pid, err := strconv.Atoi(word)
			expect.NoError(t, err)
			if !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
				return fmt.Errorf("process %d is still there", pid)
			}
		}
		if _, err := os.Stat(folder); err == nil {
			return fmt.Errorf("%s is still there", folder)
		}
		return nil
	})
}

func TestAServerHasItsOwnFolderVariablesAndPortsAndEndsWithItsTest(t *testing.T) {
	useFakeProgram(t)
	t.Setenv("PGHOST", "the-users-own-server")
	o := options(withChild + `; printf '%s\n' "$1" >argument`)
	o.Command, o.Ports, o.Env = []string{`$HOME "x" {port}`}, []string{"7001"}, map[string]string{"GIVEN": "$ZUKHRUF_PORT", "ZUKHRUF_ROOT": ""}
	o.Local.Env = map[string]string{"ADMIN": "127.0.0.1:$ZUKHRUF_PORT_7001"}
	s := docker.For(t, o).Serve(t, o)
	admin, err := s.AddrOf("7001")
	expect.NoError(t, err)
	want := strings.Join([]string{s.Addr(), admin, "$ZUKHRUF_PORT", "", o.Command[0]}, "|")
	if got := shell(t, s, `echo "127.0.0.1:$ZUKHRUF_PORT|$ADMIN|$GIVEN|$PGHOST|$(cat "$ZUKHRUF_ROOT/argument")"`); got != want {
		t.Errorf("the server has %s, want %s", got, want)
	}
	folder, pids := shell(t, s, "pwd"), shell(t, s, "cat pids")
	info, err := os.Stat(folder)
	expect.NoError(t, err)
	if user := shell(t, s, "id -u"); info.Mode().Perm() != 0o700 || user == "0" {
		t.Errorf("it runs as user %s in a folder with mode %v", user, info.Mode())
	}
	if err := s.Pause(t.Context()); err == nil || !strings.Contains(err.Error(), "needs a container engine") {
		t.Errorf("Pause gives %v", err)
	}
	expect.NoError(t, s.Cleanup(t.Context()))
	wantGone(t, filepath.Dir(folder), pids)
}

func TestWhatCannotRunLocallyFailsWithTheCause(t *testing.T) {
	useFakeProgram(t)
	failing, newer := options("echo bad flag >&2; exit 3"), options("")
	newer.Image = "acme:4"
	e := docker.For(t, failing)
	spytest.Fails(t, func(t testing.TB) { e.Serve(t, failing) }, "exited with code 3", "bad flag")
	spytest.Fails(t, func(t testing.TB) { e.Reuse(t, failing) }, "exited with code 3", "bad flag")
	spytest.Fails(t, func(t testing.TB) { e.Serve(t, newer) }, "asks for version 4", "acmed (version 3.1.4)")
	spytest.Fails(t, func(t testing.TB) { e.Serve(t, docker.Options{Image: "acme", Port: 1}) }, "needs a container engine")
	spytest.Fails(t, func(t testing.TB) { e.Run(t, docker.Options{Image: "acme", Command: []string{"true"}}) }, "needs a container engine")
	spytest.Fails(t, func(t testing.TB) { docker.For(t, docker.Options{Image: "acme"}) }, "Docker is required")
}

func TestAFolderThatRootsServersCannotEnterIsNamed(t *testing.T) {
	useFakeProgram(t)
	expect.NoError(t, os.Chmod(os.Getenv(local.DirVariable), 0o700)) // as mktemp -d makes it
	o := options("")
	got := spytest.Run(t, func(t testing.TB) { docker.For(t, o).Serve(t, o) })
	if root := os.Geteuid() == 0; got.Failed != root || root && !strings.Contains(got.Log, "must be able to enter every folder above") {
		t.Errorf("as user %d, the test got %+v", os.Geteuid(), got)
	}
}

func TestAKilledTestsServerIsReaped(t *testing.T) {
	body := func(t *testing.T) {
		o := options(withChild)
		fmt.Println(shell(t, docker.For(t, o).Serve(t, o), `echo "$PWD|$(cat pids)"`))
		select {}
	}
	childtest.Command(t, body) // in the child, this is where the test ends
	useFakeProgram(t)
	child := childtest.Command(t, body)
	child.Env = append(child.Env, run.IDVariable+"=", run.DirVariable+"=")
	output, err := child.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, child.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	expect.NoError(t, errors.Join(err, child.Process.Kill()))
	_ = child.Wait() // it was killed
	folder, pids, _ := strings.Cut(line, "|")
	wantGone(t, folder, pids)
}

func TestASharedServerEndsWithItsRunnerOrFolderAndIsReplaced(t *testing.T) {
	useFakeProgram(t)
	o := options(withChild + `; { cut -d " " -f 4 /proc/$PPID/stat || ps -o ppid= -p $PPID; } >runner`)
	e := docker.For(t, o)
	first := e.Reuse(t, o)
	if again := e.Reuse(t, o); again.ID != first.ID {
		t.Fatalf("equal options got the servers %s and %s", first.ID, again.ID)
	}
	folder, pids := shell(t, first, "pwd"), shell(t, first, "cat pids")
	runner, err := strconv.Atoi(shell(t, first, "cat runner"))
	expect.NoError(t, err)
	expect.NoError(t, syscall.Kill(runner, syscall.SIGKILL))
	wantGone(t, "", pids)

	second := e.Reuse(t, o)
	wantGone(t, folder, "")
	folder, pids = shell(t, second, "pwd"), shell(t, second, "cat pids")
	expect.NoError(t, exec.Command("sh", "-c", engine.Of(e).StopCommand(second.ID)).Run())
	wantGone(t, folder, pids)
}

// The server's sleep notes each call, and a minute of it passes at once after the test has made the file hurry.
func TestALeasesServerStopsAfterAnHourWithNoLeaseOrClient(t *testing.T) {
	install(t, useFakeProgram(t), "sleep", `echo >>slept; until [ -e hurry ]; do /bin/sleep 0.05; done`)
	o := options("echo $$ >pids")
	lease := docker.For(t, o).Lease(t, docker.LeaseOptions{
		Kind: "acme", Server: o, DropScript: `rm -f "part.$1"`,
		Create: func(ctx context.Context, l *docker.Lease) (string, error) {
			_, err := l.Server.Exec(ctx, "touch", "part."+l.Name)
			return "", err
		},
	})
	s := lease.Server
	folder, pids := shell(t, s, "pwd"), shell(t, s, "cat pids")
	listener, err := net.Listen("tcp", s.Addr()) // in place of the fake program
	expect.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", s.Addr())
	expect.NoError(t, err)
	defer client.Close()
	expect.NoError(t, lease.Cleanup(t.Context()))
	if left := shell(t, s, "touch hurry; ls"); strings.Contains(left, "part.") {
		t.Errorf("the part was not dropped:\n%s", left)
	}
	expect.Eventually(t, func() error {
		slept, err := os.ReadFile(folder + "/slept")
		if expect.NoError(t, err); len(slept) < 80 {
			return fmt.Errorf("it has slept for %d minutes", len(slept))
		}
		return nil
	})
	expect.NoError(t, client.Close())
	wantGone(t, folder, pids)
}

func TestARootThatOthersCouldHaveMadeIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open, link := filepath.Join(dir, "open"), filepath.Join(dir, "link")
	expect.NoError(t, errors.Join(os.Mkdir(open, 0o700), os.Chmod(open, 0o777), os.Symlink(t.TempDir(), link)))
	for _, root := range []string{open, link} {
		_, err := local.Open(root)
		if made, _ := os.ReadDir(root); err == nil || !strings.Contains(err.Error(), local.DirVariable) || len(made) > 0 {
			t.Errorf("opening %s gave %v, and made %v", root, err, made)
		}
	}
}
