package container

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
)

// exitWatch follows a container until it exits or the watch is stopped.
type exitWatch struct {
	cancel context.CancelFunc
	done   chan struct{}
	code   int
	err    error
	output *logtail.Buffer // set if the logs may not outlast the container
}

func (w *exitWatch) wait() (int, error) {
	<-w.done
	return w.code, w.err
}

func (w *exitWatch) stop() {
	w.cancel()
	<-w.done
}

func startWatch(cancel context.CancelFunc, wait func() (int, error)) *exitWatch {
	w := &exitWatch{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.code, w.err = wait()
	}()
	return w
}

// watchRunning watches a container that has been started.
func (c *Container) watchRunning(ctx context.Context) *exitWatch {
	ctx, cancel := context.WithCancel(ctx)
	return startWatch(cancel, func() (int, error) { return c.waitStopped(ctx) })
}

// watchRunningSoon is watchRunning for a container that is probably ready. It makes no call
// to the engine if the watch is stopped within a moment.
func (c *Container) watchRunningSoon(ctx context.Context) *exitWatch {
	const moment = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	return startWatch(cancel, func() (int, error) {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(moment):
			return c.waitStopped(ctx)
		}
	})
}

// watchFromStart watches a container that is about to start, and copies its
// output. Neither that nor its exit code depends on the container still
// existing afterwards, nor on the engine's log driver.
func (c *Container) watchFromStart(ctx context.Context, stdout, stderr io.Writer) (*exitWatch, error) {
	// A broken stream looks like one that has ended. The wait request is sent first, so
	// that whatever breaks the stream also fails the wait.
	outer := ctx
	ctx, cancel := context.WithCancel(ctx)
	exit := c.engine.AwaitExit(ctx, c.ID, container.WaitConditionNextExit)
	drain, err := c.engine.API().Attach(ctx, c.ID, c.tty, stdout, stderr)
	if err != nil {
		cancel()
		if _, exitErr := exit(); errdefs.IsNotFound(exitErr) {
			err = exitErr // a refused upgrade gives no cause
		} else if c.engine.Podman() && strings.Contains(err.Error(), "409") {
			// Podman sets the container up on an attach. A start fails likewise, and says why.
			err = cmp.Or(c.start(outer), err)
		}
		return nil, fmt.Errorf("attaching: %w", err)
	}
	return startWatch(cancel, func() (int, error) {
		err := drain()
		if err != nil {
			cancel()
		}
		code, exitErr := exit()
		if err != nil {
			return code, err
		}
		return code, exitErr
	}), nil
}

// awaitExitCode returns the watch's exit code. If the watch loses its connection to the
// engine, it asks again, until the container has exited or vanished, or ctx ends.
func (c *Container) awaitExitCode(ctx context.Context, watch *exitWatch) (code int, err error) {
	wait := watch.wait
	err = async.Timebox(ctx, func(context.Context) (err error) {
		code, err = wait()
		wait = func() (int, error) { return c.waitStopped(ctx) }
		if errdefs.IsNotFound(err) {
			return async.Permanent(err)
		}
		return err
	}, ready.Poll(-1))
	return code, err
}

// unlessAutoRemoved returns err, unless it is "not found" for a shared server, which
// removes itself when it exits.
func (c *Container) unlessAutoRemoved(err error) error {
	if c.owned == nil && errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// waitStopped waits until the container is not running, and returns its exit code.
func (c *Container) waitStopped(ctx context.Context) (int, error) {
	return c.engine.AwaitExit(ctx, c.ID, container.WaitConditionNotRunning)()
}
