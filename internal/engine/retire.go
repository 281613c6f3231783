package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

// FreeName renames a shared server as retired, so that another can take its
// name. It returns the container, or nil if that no longer runs. Any number of
// processes may call it at once.
func (e *Engine) FreeName(ctx context.Context, id string) (*container.InspectResponse, error) {
	var renameErr error
	for {
		found, err := e.api.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		switch c := &found.Container; {
		case errdefs.IsNotFound(err) || err == nil && !c.State.Running:
			return nil, nil
		case err != nil:
			return nil, err
		case strings.Contains(c.Name, label.RetiredInfix):
			return c, nil
		case renameErr != nil:
			return nil, fmt.Errorf("renaming shared server %.12s: %w", id, renameErr)
		}
		name := strings.TrimPrefix(found.Container.Name, "/") + label.RetiredSuffix(id)
		if _, renameErr = e.api.ContainerRename(ctx, id, client.ContainerRenameOptions{NewName: name}); renameErr == nil {
			return &found.Container, nil
		}
	}
}

// Running reports whether the container is running. To be safe, it also reports true if
// the engine cannot say.
func (e *Engine) Running(ctx context.Context, id string) bool {
	found, err := e.api.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	return err == nil && found.Container.State.Running || err != nil && !errdefs.IsNotFound(err)
}

// StopCommand returns the command by which a person stops and removes a shared server.
func (e *Engine) StopCommand(id string) string {
	if e.Local() {
		return "rm -rf " + shell.Quote(local.Folder(e.info.ID, id))
	} else if e.Kubernetes() {
		return e.Cluster().StopCommand(id)
	}
	return fmt.Sprintf("docker stop %.12s", id)
}
