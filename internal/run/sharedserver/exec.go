package sharedserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// ErrLockedOut says that a script could not log in to its server, as after a test
// has changed the administrator's password.
var ErrLockedOut = errors.New("the administrator cannot log in")

// OnServer runs a command inside a shared server and returns its output. A
// server that has stopped has no databases left, so the command is not needed.
func OnServer(ctx context.Context, e *engine.Engine, container string, command []string) ([]byte, error) {
	found, err := e.API().ContainerInspect(ctx, container, client.ContainerInspectOptions{})
	switch {
	case errdefs.IsNotFound(err) || err == nil && !found.Container.State.Running:
		return nil, nil
	case err != nil:
		return nil, err
	case found.Container.Config.Labels[label.Shared] != "1":
		return nil, errdefs.ErrInvalidArgument.WithMessage("the container is not one of our shared servers")
	}
	var stdout, stderr bytes.Buffer
	wait, err := e.Exec(ctx, container, engine.Command{Args: command, Stdout: &stdout, Stderr: &stderr})
	if err != nil {
		return nil, unlessStopping(ctx, e, container, fmt.Errorf("%v", err)) //nolint:errorlint // not wrapped, so that engine.Retry does not take it for final
	}
	code, err := wait()
	if err == nil && code != 0 {
		err = fmt.Errorf("exit code %d: %s", code, bytes.TrimSpace(append(stderr.Bytes(), stdout.Bytes()...)))
	}
	if code == inventory.LockedOutCode {
		err = fmt.Errorf("%w: %w", ErrLockedOut, err)
	}
	if code >= cannotRunCode {
		return nil, unlessStopping(ctx, e, container, err)
	}
	return stdout.Bytes(), err
}

// cannotRunCode is the lowest exit code of a command that could not start or was killed.
const cannotRunCode = 126

// retryWhileRunning calls try until it succeeds or the server has stopped. After five seconds
// it returns the last error. The wait is needed because a server that exits fails its commands
// a moment before the engine reports the exit.
func retryWhileRunning(ctx context.Context, e *engine.Engine, container string, try func() error) (err error) {
	_ = async.Timebox(ctx, func(ctx context.Context) error {
		if err = try(); err != nil && !e.Running(ctx, container) {
			err = nil
		}
		return err
	}, async.Options{Timeout: -1, Attempts: 10, Interval: 10 * time.Millisecond, Backoff: 2})
	return err
}

// unlessStopping returns err, the failure of a command, unless the server is about to stop.
// It does not run the command again.
func unlessStopping(ctx context.Context, e *engine.Engine, container string, err error) error {
	return retryWhileRunning(ctx, e, container, func() error { return err })
}
