//go:build unix

package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// killGrace is how long the tests get to act on a forwarded signal.
const killGrace = 5 * time.Second

var forwarded = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

func supported() error { return nil }

// runGroup runs cmd as a process group of its own, forwards signals to that
// group, and returns when all of it has been killed. It tells guard the group
// for as long as that needs killing.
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
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	var first syscall.Signal
	select {
	case err := <-exited:
		return exitStatus(err)
	case sig := <-signals:
		first = sig.(syscall.Signal)
	}
	send(first)
	select {
	case <-exited:
	case <-signals:
		send(syscall.SIGKILL)
		<-exited
	case <-time.After(killGrace):
		send(syscall.SIGKILL)
		<-exited
	}
	return 128 + int(first), nil
}

// exitStatus is a shell's reading of how a command ended.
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
