package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
)

const (
	// exitCodeTimeout is how long the engine may take to publish an exit code once
	// the command's output has ended.
	exitCodeTimeout = 10 * time.Second

	// execStartTimeout is how long awaitStdinOpened waits for a command to start.
	execStartTimeout = 10 * time.Second
	// stdinOpenDelay is how long containerd then gets to open the command's input.
	stdinOpenDelay = 100 * time.Millisecond
)

// Command is a command to run inside a container.
type Command = backend.Command

// Exec implements [backend.Backend]. Docker cannot stop a command, so it runs on
// when ctx ends.
func (d dockerBackend) Exec(ctx context.Context, container string, c Command) (wait func() (int, error), err error) {
	tty := c.TerminalSize != nil
	created, err := d.ExecCreate(ctx, container, client.ExecCreateOptions{
		Cmd: c.Args, Env: c.Env, User: c.User, WorkingDir: c.Dir, TTY: tty,
		AttachStdin: c.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, err
	}
	stream, err := d.ExecAttach(ctx, created.ID, client.ExecAttachOptions{TTY: tty})
	if err != nil {
		return nil, err
	}
	running, ended := context.WithCancel(ctx)
	inputFailed := make(chan error, 1)
	if c.Stdin != nil {
		go func() {
			if backend.CopyInput(stream.Conn, c.Stdin, inputFailed) == 0 {
				d.awaitStdinOpened(running, created.ID)
			}
			_ = stream.CloseWrite()
		}()
	}
	return func() (int, error) {
		defer ended()
		if tty {
			go d.followSize(running, created.ID, c.TerminalSize)
		}
		if err := drain(ctx, &stream.HijackedResponse, tty, c.Stdout, c.Stderr); err != nil {
			return -1, err
		}
		select {
		case err := <-inputFailed:
			return -1, fmt.Errorf("reading the command's input: %w", err)
		default:
			return d.exitCode(ctx, created.ID)
		}
	}, nil
}

// awaitStdinOpened waits until it is safe to close an input to which nothing was written.
// containerd opens a command's input in the background as the command starts. It misses a
// close that comes first, and the command then waits for input forever. Any other input
// is safe, because the engine's first write waits for that open.
func (d dockerBackend) awaitStdinOpened(ctx context.Context, exec string) {
	_ = async.Timebox(ctx, func(ctx context.Context) error {
		found, err := d.ExecInspect(ctx, exec, client.ExecInspectOptions{})
		if err == nil && found.PID == 0 {
			return errors.New("the command has not started")
		}
		return nil
	}, ready.Poll(execStartTimeout))
	select {
	case <-ctx.Done():
	case <-time.After(stdinOpenDelay):
	}
}

// Spawn implements [backend.Backend].
func (d dockerBackend) Spawn(ctx context.Context, container string, args []string) error {
	created, err := d.ExecCreate(ctx, container, client.ExecCreateOptions{Cmd: args})
	if err == nil {
		_, err = d.ExecStart(ctx, created.ID, client.ExecStartOptions{Detach: true})
	}
	return err
}

// followSize keeps the exec's terminal at the size that size returns. It polls, since
// Windows has no signal for a resized window.
func (d dockerBackend) followSize(ctx context.Context, exec string, size func() (rows, columns uint)) {
	var set client.ExecResizeOptions
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		var want client.ExecResizeOptions
		if want.Height, want.Width = size(); want == set {
			continue
		}
		if _, err := d.ExecResize(ctx, exec, want); err == nil {
			set = want
		}
	}
}

func (d dockerBackend) exitCode(ctx context.Context, exec string) (int, error) {
	code := -1
	err := async.Timebox(ctx, func(ctx context.Context) error {
		found, err := d.ExecInspect(ctx, exec, client.ExecInspectOptions{})
		switch {
		case err != nil:
			return async.Permanent(err)
		case found.Running:
			return errors.New("the command's output ended while it was still running")
		}
		code = found.ExitCode
		return nil
	}, ready.Poll(exitCodeTimeout))
	return code, err
}
