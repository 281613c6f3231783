package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

var (
	missingImage = regexp.MustCompile(`(?i)no such image|image not known|does not match the specified platform|does not provide the specified platform`)
	portTaken    = regexp.MustCompile(`(?i)address already in use|port is already allocated|ports are not available`)
)

func isMissingImage(err error) bool {
	return errdefs.IsNotFound(err) && missingImage.MatchString(err.Error())
}

// createOwned creates the run's container, and leaves it ready to start.
func (a *acquisition) createOwned(ctx context.Context, r *request) (*Container, error) {
	if r.name == "" {
		r.name = a.run.NewName()
	}
	r.setOwner(a.run.Labels())
	if _, err := a.checkInputs(ctx, r); err != nil {
		return nil, err
	}
	var id string
	err := a.pullingIfNeeded(ctx, r, func() (err error) {
		id, err = a.create(ctx, run.Container, r.name, func() (string, error) { return r.send(ctx, a.engine) })
		return err
	})
	if err != nil {
		return nil, err
	}
	a.setContainer(id, r)
	return a.container, a.container.prepare(ctx, r)
}

// pullingIfNeeded calls create, and if the image is missing, pulls it and calls create
// again. In this order, an image that the engine has costs no extra call.
func (a *acquisition) pullingIfNeeded(ctx context.Context, r *request, create func() error) error {
	err := create()
	if !isMissingImage(err) {
		return err
	}
	image, err := a.engine.EnsureImage(ctx, r.Image, r.platform, a.report)
	if err != nil {
		return err
	}
	if err = create(); isMissingImage(err) {
		r.Image = image.ID // it was named by a digest, and came from a mirror
		return create()
	}
	return err
}

// send creates the container on its first network only, which is all that
// engines before API 1.44 allow.
func (r *request) send(ctx context.Context, e *engine.Engine) (string, error) {
	config := *r.Config
	config.Env = slices.Concat(r.Env, r.secrets)
	first, _ := r.endpoints()
	created, err := e.API().ContainerCreate(ctx, client.ContainerCreateOptions{
		Name: r.name, Platform: r.platform, Config: &config, HostConfig: r.HostConfig,
		NetworkingConfig: &network.NetworkingConfig{EndpointsConfig: first},
	})
	return created.ID, err
}

func (r *request) endpoints() (first, rest map[string]*network.EndpointSettings) {
	if r.NetworkingConfig == nil {
		return nil, nil
	}
	rest = maps.Clone(r.NetworkingConfig.EndpointsConfig)
	name := string(r.HostConfig.NetworkMode)
	if settings, ok := rest[name]; ok {
		first = map[string]*network.EndpointSettings{name: settings}
		delete(rest, name)
	}
	return first, rest
}

// checkInputs checks that the request's volumes and networks exist. The engine would
// create a missing volume with no label, which would leak. It returns a description of
// each image, directory, volume and network of the request that belongs to a run.
func (a *acquisition) checkInputs(ctx context.Context, r *request) (owned []string, err error) {
	if run.HasRunName(r.Image) {
		owned = append(owned, "the image "+r.Image)
	}
	for _, m := range r.HostConfig.Mounts {
		switch {
		case m.Type == mount.TypeBind && run.HasRunName(m.Source):
			owned = append(owned, "the directory "+m.Source)
		case m.Type == mount.TypeVolume && m.Source != "" && !a.engine.Kubernetes(): // which refuses it by name
			found, err := a.engine.API().VolumeInspect(ctx, m.Source, client.VolumeInspectOptions{})
			if err != nil {
				return nil, fmt.Errorf("Options.Mounts: the volume %q (Engine.Volume makes one): %w", m.Source, err)
			}
			if found.Volume.Labels[label.Run] != "" {
				owned = append(owned, "the volume "+m.Source)
			}
		}
	}
	first, rest := r.endpoints()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(first)), slices.Sorted(maps.Keys(rest))) {
		found, err := a.engine.API().NetworkInspect(ctx, name, client.NetworkInspectOptions{})
		if err != nil {
			return nil, fmt.Errorf("Options.Networks: the network %q (Engine.Network makes one): %w", name, err)
		}
		if found.Network.Labels[label.Run] != "" {
			owned = append(owned, "the network "+name)
		}
	}
	return owned, nil
}

// prepare joins the remaining networks and copies the files, between create and start. It
// may be repeated, since a shared server's creator can die halfway.
func (c *Container) prepare(ctx context.Context, r *request) error {
	_, rest := r.endpoints()
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		_, err := c.engine.API().NetworkConnect(ctx, name, client.NetworkConnectOptions{Container: c.ID, EndpointConfig: rest[name]})
		if err != nil && !strings.Contains(err.Error(), "already") {
			return fmt.Errorf("joining the network %s: %w", name, err)
		}
	}
	return c.CopyTo(ctx, r.files...)
}

// start starts the acquisition's container.
func (a *acquisition) start(ctx context.Context) error {
	defer a.reportPod(ctx)()
	return a.container.start(ctx)
}

// reportPod shows what the container's pod waits for, until stop is called. On other engines a
// start does not wait.
func (a *acquisition) reportPod(ctx context.Context) (stop func()) {
	c, cluster := a.container, a.engine.Cluster()
	if cluster == nil {
		return func() {}
	}
	return a.report(func() string { return "starting " + c.describe() + ": " + cluster.Waiting(ctx, c.ID) })
}

// start starts the container. If the port that the engine chose was taken, it tries again,
// and the engine chooses another.
func (c *Container) start(ctx context.Context) error {
	return async.Timebox(ctx, func(ctx context.Context) error {
		_, err := c.engine.API().ContainerStart(ctx, c.ID, client.ContainerStartOptions{})
		if err != nil && portTaken.MatchString(err.Error()) {
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: -1, Attempts: 10, Interval: time.Millisecond})
}

// unpublishedRequest is the request of Start and Run.
func (a *acquisition) unpublishedRequest(o Options) (*request, error) {
	if o.Port != 0 || len(o.Ports) > 0 || o.Started != nil || o.Ready != nil {
		return nil, errors.New("Options.Port, Ports, Started and Ready are for Serve and Reuse")
	}
	return a.request(o, netip.Addr{})
}

// request is [newRequest] with the defaults of the acquisition's engine.
func (a *acquisition) request(o Options, publish netip.Addr) (*request, error) {
	r, err := newRequest(o, DefaultResources(a.engine), publish)
	if err == nil {
		r.addProxies(a.engine.Proxies())
	}
	return r, err
}
