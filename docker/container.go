package docker

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// Container is a container that a test has started, or a shared server's.
type Container struct {
	ID string

	inner   *core.Container
	service *Service // nil unless it publishes ports
}

// Start starts a container. It stays after it exits, so that its output can be
// read, until cleanup removes it with its anonymous volumes.
func (e *Engine) Start(t testing.TB, o Options) *Container {
	t.Helper()
	inner := acquireWith(t, e, core.Start, o.inner(nil))
	return &Container{ID: inner.ID, inner: inner}
}

// Run runs a container until it exits, removes it, and returns its standard output without
// one final newline. A non-zero exit fails the test and shows the standard error.
func (e *Engine) Run(t testing.TB, o Options) string {
	t.Helper()
	return acquireWith(t, e, core.Run, o.inner(nil))
}

// Cleanup ends the fixture early: it removes the test's own container, and only
// disconnects from a shared server. It may be repeated.
func (c *Container) Cleanup(ctx context.Context) error {
	return c.inner.Cleanup(ctx)
}

// Inspect returns what the engine says of the container.
func (c *Container) Inspect(ctx context.Context) (container.InspectResponse, error) {
	return c.inner.Inspect(ctx)
}

// Kill sends the main process a signal, such as "TERM". The default is KILL,
// and then Kill returns once the container has exited.
func (c *Container) Kill(ctx context.Context, signal string) error {
	return c.inner.Kill(ctx, signal)
}

// Wait waits until the container is not running, and returns its exit code.
func (c *Container) Wait(ctx context.Context) (exitCode int, err error) {
	return c.inner.Wait(ctx)
}

// Stop sends the container's stop signal, and kills it if it has not exited
// after grace, which the engine counts in whole seconds.
func (c *Container) Stop(ctx context.Context, grace time.Duration) error {
	return c.inner.Stop(ctx, grace)
}

// Restart stops the container as Stop does, if it is running, and starts it
// again. For a service it returns when that is ready again, and updates its Host
// and Port, since the engine may publish other ports. Goroutines that use the
// service meanwhile must call [Service.Addr] instead of reading those fields.
func (c *Container) Restart(ctx context.Context, grace time.Duration) error {
	err := c.inner.Restart(ctx, grace)
	if c.service != nil {
		c.service.syncWith(c.service.inner)
	}
	return err
}

// Pause freezes the container's processes. Its connections stay open.
func (c *Container) Pause(ctx context.Context) error {
	return c.inner.Pause(ctx)
}

// Unpause undoes Pause.
func (c *Container) Unpause(ctx context.Context) error {
	return c.inner.Unpause(ctx)
}

// Logs returns what the container has printed so far, both streams interleaved.
func (c *Container) Logs(ctx context.Context) (string, error) {
	return c.inner.Logs(ctx)
}

// FollowLogs copies the container's output, from its beginning, until the
// container exits or ctx ends. A nil writer discards its stream.
func (c *Container) FollowLogs(ctx context.Context, stdout, stderr io.Writer) error {
	return c.inner.FollowLogs(ctx, stdout, stderr)
}

// ReadFile returns a file of the container, which need not be running. It
// follows a link, and cannot read from a tmpfs.
func (c *Container) ReadFile(ctx context.Context, name string) ([]byte, error) {
	return c.inner.ReadFile(ctx, name)
}

// CopyFrom copies a file, or the contents of a folder, out of the container
// into the local folder dir, which it makes. Nothing is written outside dir,
// whatever links the container has. It cannot read from a tmpfs.
func (c *Container) CopyFrom(ctx context.Context, source, dir string) error {
	return c.inner.CopyFrom(ctx, source, dir)
}

// CopyTo copies files into the container, which need not be running, in the
// order given. The engine cannot copy into a tmpfs or a read-only mount.
func (c *Container) CopyTo(ctx context.Context, files ...File) error {
	return c.inner.CopyTo(ctx, innerFiles(files)...)
}
