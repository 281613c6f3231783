package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/state"
)

// maxSetbacks bounds how often one acquisition lets a shared server slip away.
const maxSetbacks = 1000

// Reuse returns the engine's one server with this configuration, which it
// starts if there is none. Processes and runs share that server, and each
// acquisition runs the readiness check.
//
// The test's cleanup only disconnects. The server stays until docker stop,
// which also removes it, until zukhruf prune -servers, or until
// [Service.Remove]. So it cannot use a volume, network, directory or image that
// belongs to a run. The image counts by its name: stop the server to get a newer
// image behind the same tag.
func (e *Engine) Reuse(t testing.TB, o Options) *Service {
	t.Helper()
	return acquireFixture(t, e, "shared "+containerOf(o.Image), func(ctx context.Context, a *acquisition) (*Service, error) {
		r, err := a.publishedRequest(ctx, o)
		if err != nil {
			return nil, err
		}
		r.HostConfig.AutoRemove = true
		r.setOwner(label.OfShared())
		if r.Labels[label.Config], err = fingerprint(r); err != nil {
			return nil, err
		}
		r.name = cmp.Or(r.name, run.NamePrefix+r.Labels[label.Config])
		if err := a.run.NoteUse(a.engine, r.name); err != nil {
			return nil, err
		}
		poll := engine.Poll(-1)
		poll.Attempts = maxSetbacks
		err = async.Timebox(ctx, func(ctx context.Context) error {
			err := a.attach(ctx, r, o)
			if errors.Is(err, errGone) {
				return errors.Join(err, a.container.disconnect(ctx))
			}
			return async.Permanent(err)
		}, poll)
		if err != nil {
			return nil, err
		}
		a.since = time.Now().Format(time.RFC3339Nano)
		return a.container.service, nil
	})
}

// attach is one round of finding or creating a shared server. Other processes
// act on it all the while; errGone asks for another round.
func (a *acquisition) attach(ctx context.Context, r *request, o Options) error {
	status, err := a.find(ctx, r)
	if err != nil {
		return err
	}
	var watch *exitWatch
	if status != container.StateRunning {
		if watch, err = a.bringUp(ctx, r); err != nil {
			return err
		}
	}
	if watch == nil {
		watch = a.container.watchRunning(ctx)
	}
	s := newService(a.container, r, o)
	defer a.report(s.waiting)()
	return s.await(ctx, watch)
}

// find returns the server's status, which is empty if there is none.
func (a *acquisition) find(ctx context.Context, r *request) (container.ContainerState, error) {
	found, err := a.engine.API().ContainerInspect(ctx, r.name, client.ContainerInspectOptions{})
	c := found.Container
	switch {
	case errdefs.IsNotFound(err) || err == nil && strings.TrimPrefix(c.Name, "/") != r.name: // or matched by id
		return "", nil
	case err != nil:
		return "", err
	case c.Config.Labels[label.Shared] != "1" || c.Config.Labels[label.Config] != r.Labels[label.Config]:
		return "", fmt.Errorf("container %s does not match the shared test configuration; it was left alone", r.name)
	}
	a.found(c.ID, r)
	return c.State.Status, nil
}

// bringUp takes the server from whatever state it is in to running. It returns
// a watch if it started the server itself.
func (a *acquisition) bringUp(ctx context.Context, r *request) (*exitWatch, error) {
	// The engine's hold on the name is what makes the server unique. The lock
	// keeps one process from copying files under a server that another has started.
	stop := a.report(func() string { return "waiting for another test that is pulling or starting " + r.Image })
	unlock, err := state.Lock(ctx, "the shared server "+r.name)
	stop()
	if err != nil {
		return nil, err
	}
	defer unlock()
	status, err := a.find(ctx, r)
	if err == nil && status == "" {
		status, err = container.StateCreated, a.createShared(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	c := a.container
	switch status {
	case container.StateRunning:
		return nil, nil
	case container.StateCreated:
		return c.startShared(ctx, r)
	case container.StatePaused:
		err = c.Unpause(ctx)
	case container.StateExited, container.StateDead:
		// It was about to remove itself, or the engine stopped before it could.
		err = a.engine.RemoveContainer(ctx, c.ID)
	}
	if err != nil && !engine.Refused(err) {
		return nil, err
	}
	return nil, errors.Join(fmt.Errorf("%w: it was %s", errGone, status), err)
}

func (a *acquisition) createShared(ctx context.Context, r *request) error {
	owned, err := a.runOwnedInputs(ctx, r)
	if err != nil {
		return err
	}
	if len(owned) > 0 {
		return fmt.Errorf("a shared server outlives runs, so it cannot use %s, which belongs to a run", strings.Join(owned, " or "))
	}
	return a.pullingIfNeeded(ctx, r, func() error {
		id, err := r.send(ctx, a.engine)
		// Podman can report a conflict with status 500.
		if errdefs.IsConflict(err) || err != nil && strings.Contains(err.Error(), "already in use") {
			return fmt.Errorf("%w: %w", errGone, err)
		} else if err != nil {
			return err
		}
		a.found(id, r)
		return nil
	})
}

// startShared watches from before the start, because a shared server that
// fails removes itself, and its logs with it.
func (c *Container) startShared(ctx context.Context, r *request) (watch *exitWatch, err error) {
	output := new(engine.Tail)
	if err = c.prepare(ctx, r); err == nil {
		watch, err = c.watchFromStart(ctx, output, output)
	}
	if err == nil {
		watch.output = output
		if err = c.start(ctx); err == nil {
			return watch, nil
		}
		watch.stop()
	}
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) {
		return nil, fmt.Errorf("%w: %w", errGone, err)
	}
	// One that never ran is of use to nobody. Without force, one that another
	// user has started meanwhile stays.
	_, _ = c.engine.API().ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{RemoveVolumes: true})
	return nil, err
}
