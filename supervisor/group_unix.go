//go:build unix

package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// killGrace is how long the tests get to act on a forwarded signal.
	killGrace = 5 * time.Second
	// duplicateWindow is how long after a Ctrl-C another SIGINT counts as the same one. The
	// terminal signals both go tool and this process, and go tool forwards its signal too.
	duplicateWindow = 50 * time.Millisecond
)

var forwarded = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// runGroup runs cmd as a process group of its own, forwards signals to that group, and
// returns when all of it has been killed. It calls guard with the group's id at the start,
// and with 0 once the group is dead.
func runGroup(cmd *exec.Cmd, signals <-chan os.Signal, guard func(group int)) (int, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	group := cmd.Process.Pid
	guard(group)
	defer guard(0)
	// An empty group gives ESRCH, or for a moment on macOS EPERM.
	send := func(sig syscall.Signal) { _ = syscall.Kill(-group, sig) }
	defer send(syscall.SIGKILL)
	var outcome error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		outcome = cmd.Wait()
	}()

	var first syscall.Signal
	select {
	case <-exited:
		return exitStatus(outcome)
	case sig := <-signals:
		first = sig.(syscall.Signal)
	}
	adoptOrphans()
	send(first)
	awaitGroup(group, exited, signals)
	send(syscall.SIGKILL)
	<-exited
	return 128 + int(first), nil
}

// awaitGroup returns when a signalled group is empty, killGrace has passed, or a second
// signal comes. Waiting for go test is not enough: most signals end it at once, long
// before a test that handles them ends.
func awaitGroup(group int, leaderExited <-chan struct{}, signals <-chan os.Signal) {
	began, graceOver := time.Now(), time.After(killGrace)
	var poll <-chan time.Time
	for {
		select {
		case <-graceOver:
			return
		case sig := <-signals:
			if sig != syscall.SIGINT || time.Since(began) > duplicateWindow {
				return
			}
		case <-leaderExited:
			leaderExited, poll = nil, time.Tick(5*time.Millisecond)
		case <-poll:
			if !groupLives(group) {
				return
			}
		}
	}
}

// exitStatus returns the status that a shell would report for the error of Wait.
func exitStatus(err error) (int, error) {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
