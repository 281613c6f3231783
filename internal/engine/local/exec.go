package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/containerd/errdefs"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
)

// Exec implements [backend.Backend]. The command is a child of this process. It
// is ended when ctx ends or the server exits. It gets no terminal of its own, but
// it can be given this process's as its files.
func (e *Engine) Exec(ctx context.Context, id string, c backend.Command) (wait func() (int, error), err error) {
	if c.User != "" || c.Dir != "" || c.TerminalSize != nil {
		return nil, errdefs.ErrNotImplemented.WithMessage("a command on a local server takes no user, folder or terminal")
	}
	s, err := e.findRunning(id)
	if err != nil {
		return nil, err
	}
	running, end := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			end()
		}
	}()
	cmd, err := s.command(running, c.Args)
	if err != nil {
		return nil, err
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(cmd.Env, c.Env), c.Stdout, c.Stderr
	// What the command has left in the background may hold its output open.
	cmd.WaitDelay = time.Second
	inputFailed, err := setInput(cmd, c.Stdin)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = s.awaitState(running, exited) // its error says only that the command ended first
		end()
	}()
	return func() (int, error) {
		defer end()
		err := cmd.Wait()
		_, failed := errors.AsType[*exec.ExitError](err)
		switch {
		case ctx.Err() != nil:
			return -1, context.Cause(ctx)
		case len(inputFailed) > 0:
			return -1, fmt.Errorf("reading the command's input: %w", <-inputFailed)
		case err == nil || failed || errors.Is(err, exec.ErrWaitDelay) || running.Err() != nil:
			return exitCode(cmd.ProcessState), nil
		}
		return -1, err
	}, nil
}

// setInput gives the command its input. Package exec would wait for a reader that never
// ends. The channel gets the error of a failed read.
func setInput(cmd *exec.Cmd, input io.Reader) (<-chan error, error) {
	if _, isFile := input.(*os.File); isFile || input == nil {
		cmd.Stdin = input
		return nil, nil
	}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	cmd.Cancel = pipe.Close // so that a shell runs its traps before WaitDelay kills it
	failed := make(chan error, 1)
	go func() {
		defer pipe.Close()
		backend.CopyInput(pipe, input, failed)
	}()
	return failed, nil
}

// Spawn implements [backend.Backend]. The command must end by itself.
func (e *Engine) Spawn(ctx context.Context, id string, args []string) error {
	s, err := e.findRunning(id)
	if err != nil {
		return err
	}
	cmd, err := s.command(ctx, append([]string{"sh", "-c", `"$@" &`, "sh"}, args...))
	if err != nil {
		return err
	}
	detach(cmd)
	return cmd.Run()
}

// exitCode is 128 plus the signal's number for a command that a signal ended, as in a shell.
func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
