package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// maxAttachAttempts bounds how often one acquisition starts over because the shared server
// has gone.
const maxAttachAttempts = 1000

// Reuse implements docker.Engine.Reuse.
func Reuse(ctx context.Context, owner fixture.Owner, e *engine.Engine, o Options) (*Service, error) {
	return acquire(ctx, owner, e, "shared "+describeImage(e, o.Image), func(a *acquisition) (*Service, error) {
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
		r.Labels[label.Project] = a.run.Project
		if err := a.run.NoteUse(a.engine, r.name); err != nil {
			return nil, err
		}
		poll := ready.Poll(-1)
		poll.Attempts = maxAttachAttempts
		err = async.Timebox(ctx, func(ctx context.Context) error {
			err := a.attach(ctx, r, o)
			if cluster := e.Cluster(); err == nil && cluster != nil && !r.isDatabaseServer() {
				err = cluster.Use(ctx, a.container.ID)
			}
			o.ImageID = "" // the tag may have moved by the next attempt
			if errors.Is(err, errGone) {
				return errors.Join(err, a.container.disconnect(ctx))
			}
			return async.Permanent(err)
		}, poll)
		if err != nil {
			return nil, err
		}
		a.since, a.hideOutput = time.Now().Format(time.RFC3339Nano), r.isDatabaseServer()
		return a.container.service, nil
	})
}

// attach is one attempt to find or create a shared server, and to wait until it is ready.
// Other processes may change the server at any moment. After errGone, the caller should
// try again.
func (a *acquisition) attach(ctx context.Context, r *request, o Options) error {
	status, found, err := a.find(ctx, r, o.ImageID)
	if err != nil {
		return err
	}
	var watch *exitWatch
	if status != container.StateRunning {
		found = nil
		if watch, err = a.bringUp(ctx, r); err != nil {
			return err
		}
	}
	if watch == nil {
		watch = a.container.watchRunningSoon(ctx)
	}
	s := newService(a.container, r, o)
	s.inspected = found
	defer a.report(func() string {
		if reason := r.Labels[label.Reason]; reason != "" && status != container.StateRunning {
			return s.waiting() + "; it was started because " + reason
		}
		return s.waiting()
	})()
	return s.await(ctx, watch)
}

func (r *request) isDatabaseServer() bool { return r.Labels[sharedserver.ScriptsLabel] != "" }

// stateOutdated is the status of a running server whose tag now names another image.
const stateOutdated container.ContainerState = "outdated"

// find returns the server's status, which is empty if there is none, and its description.
// imageID is the image that the request's tag names, or "" if the caller has not just asked.
func (a *acquisition) find(ctx context.Context, r *request, imageID string) (container.ContainerState, *container.InspectResponse, error) {
	found, err := a.engine.API().ContainerInspect(ctx, r.name, client.ContainerInspectOptions{})
	c := &found.Container
	switch {
	case errdefs.IsNotFound(err) || err == nil && strings.TrimPrefix(c.Name, "/") != r.name: // or matched by id
		return "", nil, nil
	case err != nil:
		return "", nil, err
	case c.Config.Labels[label.Shared] != "1" || c.Config.Labels[label.Config] != r.Labels[label.Config]:
		return "", nil, fmt.Errorf("container %s does not match the shared test configuration; it was left alone", r.name)
	}
	a.setContainer(c.ID, r)
	if imageID == "" {
		image, _ := a.engine.API().ImageInspect(ctx, r.Image) // if the tag has been removed, the server still counts as current
		imageID = image.ID
	}
	switch {
	case imageID == "" || imageID == cmp.Or(c.Config.Labels[label.ImageID], c.Image):
		return c.State.Status, c, a.run.NoteUse(a.engine, c.ID)
	case c.State.Running:
		return stateOutdated, c, nil
	}
	return container.StateDead, c, nil
}

// retireOutdated frees the server's name for one of the new image. The old server, and any
// left from earlier images, stay only while a run is using them.
func (a *acquisition) retireOutdated(ctx context.Context, r *request) error {
	r.Labels[label.Reason] = "another image is now behind the tag " + r.Image
	if r.isDatabaseServer() { // a database server stops itself when its tests have left
		return sharedserver.Retire(ctx, a.engine, a.container.ID)
	}
	// On a cluster, other machines may be using the old server. It goes when it has been idle.
	if _, err := a.engine.FreeName(ctx, a.container.ID); err != nil || a.engine.Kubernetes() {
		return err
	}
	alike := client.Filters{}.Add("label", label.Shared+"=1").Add("label", label.Config+"="+r.Labels[label.Config])
	list, err := a.engine.API().ContainerList(ctx, client.ContainerListOptions{Filters: alike})
	for _, c := range list.Items {
		if slices.Contains(c.Names, "/"+r.name+label.RetiredSuffix(c.ID)) && !run.InUse(c.ID) {
			err = errors.Join(err, a.engine.RemoveContainer(ctx, c.ID))
		}
	}
	return err
}

// bringUp takes the server from whatever state it is in to running. It returns
// a watch if it started the server itself.
func (a *acquisition) bringUp(ctx context.Context, r *request) (*exitWatch, error) {
	// The server is unique because the engine allows one container per name. The lock is
	// for something else: it keeps one process from copying files into a server that
	// another has already started.
	stop := a.report(func() string { return "waiting for another test that is pulling or starting " + r.Image })
	unlock, err := state.Lock(ctx, "the shared server "+r.name)
	stop()
	if err != nil {
		return nil, err
	}
	defer unlock()
	status, _, err := a.find(ctx, r, "")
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
		defer a.reportPod(ctx)()
		return c.startShared(ctx, r)
	case stateOutdated:
		err = a.retireOutdated(ctx, r)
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
	owned, err := a.checkInputs(ctx, r)
	if err != nil {
		return err
	}
	if len(owned) > 0 {
		return fmt.Errorf("a shared server outlives runs, so it cannot use %s, which belongs to a run", strings.Join(owned, " or "))
	}
	return a.pullingIfNeeded(ctx, r, func() error {
		if image, err := a.engine.API().ImageInspect(ctx, r.Image); err == nil { // else the create says what is wrong
			r.Labels[label.ImageID] = image.ID
		}
		id, err := r.send(ctx, a.engine)
		// Podman can report a conflict with status 500.
		if errdefs.IsConflict(err) || err != nil && strings.Contains(err.Error(), "already in use") {
			return fmt.Errorf("%w: %w", errGone, err)
		} else if err != nil {
			return err
		}
		a.setContainer(id, r)
		return a.run.NoteUse(a.engine, id)
	})
}

// startShared starts a created shared server. It attaches to the output first, because a
// shared server that fails removes itself, and its logs with it.
func (c *Container) startShared(ctx context.Context, r *request) (watch *exitWatch, err error) {
	output := new(logtail.Buffer)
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
	// Remove the server, since it never ran. The removal is not forced, so it stays if
	// another user has started it meanwhile.
	_, _ = c.engine.API().ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{RemoveVolumes: true})
	return nil, err
}
