package sharedserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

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
		return nil, fmt.Errorf("%v", err) //nolint:errorlint // a server that is stopping refuses; the next attempt finds it gone
	}
	code, err := wait()
	if err == nil && code != 0 {
		err = fmt.Errorf("exit code %d: %s", code, bytes.TrimSpace(append(stderr.Bytes(), stdout.Bytes()...)))
	}
	if code == inventory.LockedOutCode {
		err = fmt.Errorf("%w: %w", ErrLockedOut, err)
	}
	return stdout.Bytes(), err
}
