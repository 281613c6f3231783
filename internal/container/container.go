package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
)

// Container implements docker.Container.
type Container struct {
	ID string

	engine  *engine.Engine
	image   string
	tty     bool
	mounts  mountTable
	owned   *ownership // nil for a shared server
	service *Service   // nil unless it publishes ports

	restarted func() error // if set, Restart calls it last
}

// setContainer makes the container with this id the acquisition's container. r is the
// request that describes it.
func (a *acquisition) setContainer(id string, r *request) {
	a.container = &Container{ID: id, engine: a.engine, image: r.Image, tty: r.Tty, mounts: mountsOf(r.HostConfig), owned: a.owned}
}

// Start implements docker.Engine.Start.
func Start(ctx context.Context, owner fixture.Owner, e *engine.Engine, o Options) (*Container, error) {
	return acquire(ctx, owner, e, describeImage(e, o.Image), func(a *acquisition) (*Container, error) {
		r, err := a.unpublishedRequest(o)
		if err != nil {
			return nil, err
		}
		c, err := a.createOwned(ctx, r)
		if err != nil {
			return nil, err
		}
		return c, a.start(ctx)
	})
}

// Run implements docker.Engine.Run. A non-zero exit is an error.
func Run(ctx context.Context, owner fixture.Owner, e *engine.Engine, o Options) (string, error) {
	return acquire(ctx, owner, e, describeImage(e, o.Image), func(a *acquisition) (string, error) {
		r, err := a.unpublishedRequest(o)
		if err != nil {
			return "", err
		}
		c, err := a.createOwned(ctx, r)
		if err != nil {
			return "", err
		}
		defer a.reportPod(ctx)()
		var stdout strings.Builder
		var stderr logtail.Buffer
		watch, err := c.watchFromStart(ctx, &stdout, &stderr)
		if err != nil {
			return "", err
		}
		defer watch.stop()
		if err := c.start(ctx); err != nil {
			return "", err
		}
		code, err := watch.wait()
		if err == nil && code == 0 {
			return strings.TrimSuffix(stdout.String(), "\n"), a.release(ctx)
		}
		output := cmp.Or(stderr.String(), logtail.LastLines(stdout.String()))
		if err != nil {
			return "", fmt.Errorf("waiting for its end: %w%s", err, logtail.WithOutput(output))
		}
		return "", c.engine.ExitError(ctx, c.ID, code, output)
	})
}

// describeImage names a container in messages. e is nil if the engine could not be opened.
func describeImage(e *engine.Engine, image string) string {
	noun := "container"
	if e != nil && e.Local() {
		noun = "process"
	}
	if image == "" {
		return noun
	}
	return noun + " of " + image
}

func (c *Container) describe() string {
	return fmt.Sprintf("%s (%.12s)", describeImage(c.engine, c.image), c.ID)
}

func (c *Container) howToConnect() string {
	if c == nil {
		return ""
	}
	how := fmt.Sprintf(" (docker --host %s exec -it %.12s sh)", c.engine.Endpoint().Host, c.ID)
	if c.engine.Local() {
		how = ""
	} else if c.engine.Kubernetes() {
		how = " (" + c.engine.Cluster().ShellCommand(c.ID) + ")"
	}
	if c.service != nil && c.service.Port != 0 {
		how += ", published at " + c.service.Addr() + engine.ForwardAdvice(c.engine.ForwardCommand(c.service.Port))
	}
	return how
}

func (c *Container) disconnect(ctx context.Context) error {
	if c == nil || c.service == nil {
		return nil
	}
	return c.service.Disconnect(ctx)
}

// Cleanup implements docker.Container.Cleanup.
func (c *Container) Cleanup(ctx context.Context) error {
	return errors.Join(c.owned.remove(ctx), c.disconnect(ctx))
}

// Inspect implements docker.Container.Inspect.
func (c *Container) Inspect(ctx context.Context) (container.InspectResponse, error) {
	found, err := c.engine.API().ContainerInspect(ctx, c.ID, client.ContainerInspectOptions{})
	return found.Container, c.wrapError("inspecting", err)
}

// Kill implements docker.Container.Kill.
func (c *Container) Kill(ctx context.Context, signal string) error {
	_, err := c.engine.API().ContainerKill(ctx, c.ID, client.ContainerKillOptions{Signal: signal})
	if name := strings.TrimPrefix(strings.ToUpper(signal), "SIG"); err == nil && (name == "" || name == "KILL" || name == "9") {
		_, err := c.Wait(ctx)
		return c.unlessAutoRemoved(err)
	}
	return c.wrapError("signalling", err)
}

// Wait implements docker.Container.Wait.
func (c *Container) Wait(ctx context.Context) (exitCode int, err error) {
	exitCode, err = c.waitStopped(ctx)
	return exitCode, c.wrapError("waiting for", err)
}

// Stop implements docker.Container.Stop.
func (c *Container) Stop(ctx context.Context, grace time.Duration) error {
	_, err := c.engine.API().ContainerStop(ctx, c.ID, client.ContainerStopOptions{Timeout: seconds(grace)})
	return c.wrapError("stopping", err)
}

// Restart implements docker.Container.Restart.
func (c *Container) Restart(ctx context.Context, grace time.Duration) error {
	_, err := c.engine.API().ContainerRestart(ctx, c.ID, client.ContainerRestartOptions{Timeout: seconds(grace)})
	if err == nil && c.service != nil {
		err = errors.Join(c.service.Disconnect(ctx), c.service.await(ctx, c.watchRunning(ctx)))
	}
	if err == nil && c.restarted != nil {
		err = c.restarted()
	}
	return c.wrapError("restarting", err)
}

func seconds(d time.Duration) *int { return new(int(math.Ceil(max(d, 0).Seconds()))) }

// Pause implements docker.Container.Pause.
func (c *Container) Pause(ctx context.Context) error {
	_, err := c.engine.API().ContainerPause(ctx, c.ID, client.ContainerPauseOptions{})
	return c.wrapError("pausing", err)
}

// Unpause implements docker.Container.Unpause.
func (c *Container) Unpause(ctx context.Context) error {
	_, err := c.engine.API().ContainerUnpause(ctx, c.ID, client.ContainerUnpauseOptions{})
	return c.wrapError("unpausing", err)
}

// Exec starts a command in the container. The caller must call wait.
func (c *Container) Exec(ctx context.Context, command engine.Command) (wait func() (exitCode int, err error), err error) {
	doing := fmt.Sprintf("running %q in", command.Args)
	ended, err := c.engine.Exec(ctx, c.ID, command)
	if err != nil {
		return nil, c.wrapError(doing, err)
	}
	return func() (int, error) {
		code, err := ended()
		return code, c.wrapError(doing, err)
	}, nil
}

// wrapError adds the operation and the container to err, unless it is nil.
func (c *Container) wrapError(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, c.describe(), err)
}
