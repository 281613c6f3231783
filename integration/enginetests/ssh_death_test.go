//go:build engine && testbed

package enginetests_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func containerGone(t testing.TB, api *client.Client, id string) error {
	if _, err := api.ContainerInspect(t.Context(), id, client.ContainerInspectOptions{}); !errdefs.IsNotFound(err) {
		return fmt.Errorf("container %.12s is still there (%w)", id, err)
	}
	return nil
}

func TestAfterSSHIsKilledCleanupReportsItAndStillRemovesAll(t *testing.T) {
	t.Parallel()
	h := startSSHD(t)
	e := docker.At(t, h.url())
	s, dir := e.Serve(t, website("")), e.Directory(t)
	h.kill(t)

	expect.ErrorContains(t, s.Cleanup(t.Context()), "SSH connection was lost", "exit status 137")
	expect.NoError(t, dir.Cleanup(t.Context()))
	expect.NoError(t, containerGone(t, witness(t), s.ID))
	expect.NoError(t, absent(filepath.Dir(dir.Path)))
	expect.Eventually(t, h.runs(t)[0].leftNothing)
	exercise(t, e)
	if runs := h.runs(t); len(runs) != 2 {
		t.Errorf("ssh ran %d times, want twice", len(runs))
	}
}

func TestALostForwardAndAFailedRemovalAreBothReported(t *testing.T) {
	t.Parallel()
	h := startSSHD(t)
	s := docker.At(t, h.url()).Serve(t, website(""))
	known := expect.Value(os.ReadFile(h.file("known")))(t)
	write(t, h.file("known"), "")
	h.kill(t)
	expect.ErrorContains(t, s.Cleanup(t.Context()), "removing container", "Host key verification failed", "the forward at", "exit status 137")

	write(t, h.file("known"), string(known))
	expect.NoError(t, s.Cleanup(t.Context()))
	expect.NoError(t, containerGone(t, witness(t), s.ID))
}

// ownRun is the environment of a child that has a run of its own on h, recorded under state.
func ownRun(h sshHost, state string) []string {
	return []string{"DOCKER_HOST=" + h.url(), "XDG_STATE_HOME=" + state, "ZUKHRUF_TESTING_RUN_ID=", "ZUKHRUF_TESTING_RUN_DIR="}
}

func awaitReaping(t *testing.T, state string) {
	expect.Eventually(t, func() error {
		if records, _ := filepath.Glob(state + "/zukhruf-testing/docker-runs/*"); len(records) > 0 {
			return fmt.Errorf("%s is still there", records)
		}
		return nil
	})
}

// holder is a child process with fixtures on an SSH engine, in a run of its own.
type holder struct {
	*exec.Cmd
	host                        sshHost
	state, container, directory string
}

func startHolder(t *testing.T) holder {
	cmd := childtest.Command(t, func(t *testing.T) {
		e := docker.Default(t)
		dir := e.Directory(t)
		expect.NoError(t, dir.WriteFile(t.Context(), "file", nil, 0))
		fmt.Println(e.Serve(t, website("")).ID, dir.Path)
		_, _ = os.Stdin.Read(make([]byte, 1))
	})
	h := holder{Cmd: cmd, host: startSSHD(t), state: t.TempDir()}
	cmd.Env = append(cmd.Env, ownRun(h.host, h.state)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	expect.Value(cmd.StdinPipe())(t)
	stdout := expect.Value(cmd.StdoutPipe())(t)
	expect.NoError(t, cmd.Start())
	line := expect.Value(bufio.NewReader(stdout).ReadString('\n'))(t)
	if _, err := fmt.Sscan(line, &h.container, &h.directory); err != nil || len(h.container) != 64 {
		t.Fatalf("the child said %q", line)
	}
	return h
}

func (h holder) killAndCheck(t *testing.T) {
	expect.NoError(t, syscall.Kill(-h.Process.Pid, syscall.SIGKILL))
	_ = h.Wait()
	awaitReaping(t, h.state)
	expect.NoError(t, containerGone(t, witness(t), h.container))
	expect.NoError(t, absent(filepath.Dir(h.directory)))
	for _, run := range h.host.runs(t) { // the watchdog's is among them
		expect.Eventually(t, run.leftNothing)
	}
}

func TestKillingTheTestLeavesNothingOnEitherSide(t *testing.T) {
	t.Parallel()
	startHolder(t).killAndCheck(t)
}

func TestKillingSSHAndThenTheTestLeavesNothingOnEitherSide(t *testing.T) {
	t.Parallel()
	h := startHolder(t)
	h.host.kill(t)
	h.killAndCheck(t)
}

func TestKillingTheKeeperAndThenTheTestLeavesNothingOnEitherSide(t *testing.T) {
	t.Parallel()
	h := startHolder(t)
	parent := func(pid int) int {
		stat := string(expect.Value(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))(t))
		return expect.Value(strconv.Atoi(strings.Fields(stat[strings.LastIndex(stat, ")"):])[2]))(t)
	}
	ssh := h.host.runs(t)[0]
	keeper := sshRun{parent(parent(ssh.pid)), ssh.folder}
	if keeper.ended() == nil {
		t.Fatalf("process %d is not the keeper of %s", keeper.pid, ssh.folder)
	}
	expect.NoError(t, syscall.Kill(keeper.pid, syscall.SIGKILL))
	h.killAndCheck(t)
}
