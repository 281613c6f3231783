package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
)

const (
	// PendingCreateLimit is how long after the request an engine might still finish a
	// create whose sender has died.
	PendingCreateLimit = time.Minute
	// releaseTimeout is how long a volume, network or image may stay in use by a
	// container that somebody else is still removing.
	releaseTimeout = 3 * time.Second
)

var errCreating = errors.New("the engine is still creating it")

// RemoveContainer removes a container by force, with its anonymous volumes.
// Like every removal here, it succeeds if the thing is gone already.
func (e *Engine) RemoveContainer(ctx context.Context, id string) error {
	return remove(ctx, "container", id, func(ctx context.Context) error {
		return async.Timebox(ctx, func(context.Context) error {
			err := e.tryRemoveContainer(ctx, id)
			if errors.Is(err, errCreating) {
				return err
			}
			return async.Permanent(err)
		}, ready.Poll(PendingCreateLimit))
	})
}

func (e *Engine) tryRemoveContainer(ctx context.Context, id string) error {
	_, err := e.api.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if err != nil && strings.Contains(err.Error(), "already in progress") {
		return nil
	}
	if !errdefs.IsNotFound(err) {
		return err
	}
	// Docker 20.10 lists a container part way through its create. Until the
	// create ends, it finds nothing by that id, even as a list's filter.
	created := client.Filters{}.Add("status", string(container.StateCreated))
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: created})
	if slices.ContainsFunc(list.Items, func(c container.Summary) bool { return c.ID == id }) {
		return errCreating
	}
	return err
}

// RemoveVolume removes a volume that no container uses.
func (e *Engine) RemoveVolume(ctx context.Context, name string) error {
	return remove(ctx, "volume", name, func(ctx context.Context) error {
		_, err := e.api.VolumeRemove(ctx, name, client.VolumeRemoveOptions{})
		return err
	})
}

// RemoveNetwork removes a network. Containers that are still on it leave it
// and run on.
func (e *Engine) RemoveNetwork(ctx context.Context, id string) error {
	return remove(ctx, "network", id, func(ctx context.Context) error {
		found, err := e.api.NetworkInspect(ctx, id, client.NetworkInspectOptions{})
		if err != nil {
			return err
		}
		for member := range found.Network.Containers {
			// If the member does not leave, the removal below says so.
			_, _ = e.api.NetworkDisconnect(ctx, id, client.NetworkDisconnectOptions{Container: member, Force: true})
		}
		_, err = e.api.NetworkRemove(ctx, id, client.NetworkRemoveOptions{})
		return err
	})
}

// RemoveImage removes an image, with the layers that only it needs.
func (e *Engine) RemoveImage(ctx context.Context, ref string) error {
	return e.removeImage(ctx, ref, client.ImageRemoveOptions{Force: true, PruneChildren: true})
}

func (e *Engine) removeImage(ctx context.Context, ref string, o client.ImageRemoveOptions) error {
	return remove(ctx, "image", ref, func(ctx context.Context) error {
		_, err := e.api.ImageRemove(ctx, ref, o)
		return err
	})
}

func remove(ctx context.Context, kind, name string, call func(context.Context) error) error {
	// Only the waiting is bounded by releaseTimeout: a busy engine may take longer over one call.
	err := async.Timebox(ctx, func(context.Context) error {
		switch err := Retry(ctx, call); {
		case errdefs.IsNotFound(err):
			return nil
		case errdefs.IsConflict(err) || errdefs.IsPermissionDenied(err):
			return err
		default:
			return async.Permanent(err)
		}
	}, ready.Poll(releaseTimeout))
	if err != nil {
		return fmt.Errorf("removing %s %s: %w", kind, name, err)
	}
	return nil
}
