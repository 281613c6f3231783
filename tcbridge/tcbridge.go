// Package tcbridge puts containers of testcontainers-go, and so of any of its
// modules, into a Zukhruf run. They are removed when the run ends, however it
// ends, and need no Ryuk: set TESTCONTAINERS_RYUK_DISABLED=true once all of a
// suite's containers have the customizer.
//
//	redis, err := tcredis.Run(ctx, "redis:8", tcbridge.Customizer(t))
package tcbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Customizer gives a container the run's labels, and the default memory and CPU
// limits unless an earlier option has set its own. Give it last.
//
// Both libraries must choose the same engine; if they do not, the container is
// removed and its start fails.
func Customizer(t testing.TB) testcontainers.ContainerCustomizer {
	t.Helper()
	e := docker.Default(t)
	defaults, test := e.Defaults(), t.Name()
	return testcontainers.CustomizeRequestOption(func(request *testcontainers.GenericContainerRequest) error {
		r, err := run.Current()
		if err != nil {
			return err
		}
		labels := map[string]string{}
		maps.Copy(labels, request.Labels)
		maps.Copy(labels, defaults.Labels)
		request.Labels, request.Name = labels, cmp.Or(request.Name, r.NewName())

		configure := hostConfigOf(request.ContainerRequest)
		request.HostConfigModifier = func(host *container.HostConfig) {
			configure(host)
			host.Memory = cmp.Or(host.Memory, defaults.Memory)
			if host.NanoCPUs == 0 && host.CPUQuota == 0 && host.CPUPeriod == 0 {
				host.NanoCPUs = int64(defaults.CPUs * 1e9)
			}
		}
		request.LifecycleHooks = append(slices.Clip(request.LifecycleHooks), noteCreate(r, engine.Of(e), test))
		return nil
	})
}

// hostConfigOf returns what testcontainers-go would apply. It reads its older
// fields only when a request has no modifier.
func hostConfigOf(r testcontainers.ContainerRequest) func(*container.HostConfig) {
	if r.HostConfigModifier != nil {
		return r.HostConfigModifier
	}
	return func(host *container.HostConfig) {
		host.Resources, host.ShmSize, host.Binds = r.Resources, r.ShmSize, r.Binds
		host.Privileged, host.CapAdd, host.CapDrop = r.Privileged, r.CapAdd, r.CapDrop
		host.NetworkMode, host.ExtraHosts, host.AutoRemove = r.NetworkMode, r.ExtraHosts, r.AutoRemove
	}
}

// noteCreate returns hooks that note each create while it is in flight. If the process
// dies then, the reaper waits for the container to appear, and removes it.
func noteCreate(r *run.Run, e *engine.Engine, test string) testcontainers.ContainerLifecycleHooks {
	var note *run.Note
	return testcontainers.ContainerLifecycleHooks{
		PreCreates: []testcontainers.ContainerRequestHook{func(_ context.Context, request testcontainers.ContainerRequest) (err error) {
			note, err = r.NotePending(e, run.Container, request.Name, test)
			return err
		}},
		PostCreates: []testcontainers.ContainerHook{func(ctx context.Context, c testcontainers.Container) error {
			_, err := e.API().ContainerInspect(ctx, c.GetContainerID(), client.ContainerInspectOptions{})
			if errdefs.IsNotFound(err) {
				err = errors.Join(fmt.Errorf("testcontainers-go chose another engine than %s; set DOCKER_HOST for both", e.Endpoint().Host), c.Terminate(ctx))
			}
			if note == nil { // a reused container is not created
				return err
			}
			return errors.Join(err, note.Forget())
		}},
	}
}
