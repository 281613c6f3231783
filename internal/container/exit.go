package container

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// exitWatch follows a container until it exits or the watch is stopped.
type exitWatch struct {
	cancel context.CancelFunc
	done   chan struct{}
	code   int
	err    error
	output *engine.Tail // set if the logs may not outlast the container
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
	return startWatch(cancel, func() (int, error) { return c.engine.AwaitExit(ctx, c.ID, container.WaitConditionNotRunning)() })
}

// watchFromStart watches a container that is about to start, and copies its
// output. Neither that nor its exit code depends on the container still
// existing afterwards, nor on the engine's log driver.
func (c *Container) watchFromStart(ctx context.Context, stdout, stderr io.Writer) (*exitWatch, error) {
	// A stream that is cut looks like one that has ended. The wait opens first,
	// so that whatever cuts the stream fails the wait too.
	outer := ctx
	ctx, cancel := context.WithCancel(ctx)
	exit := c.engine.AwaitExit(ctx, c.ID, container.WaitConditionNextExit)
	stream, err := c.engine.API().ContainerAttach(ctx, c.ID, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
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
		err := engine.Drain(ctx, &stream.HijackedResponse, c.tty, stdout, stderr)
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

// outlast returns the watch's exit code. If the watch loses the engine, it asks
// again, until the container has exited or vanished, or ctx ends.
func (c *Container) outlast(ctx context.Context, watch *exitWatch) (code int, err error) {
	wait := watch.wait
	err = async.Timebox(ctx, func(context.Context) (err error) {
		code, err = wait()
		wait = func() (int, error) { return c.engine.AwaitExit(ctx, c.ID, container.WaitConditionNotRunning)() }
		if errdefs.IsNotFound(err) {
			return async.Permanent(err)
		}
		return err
	}, engine.Poll(-1))
	return code, err
}

// unlessAutoRemoved forgives a shared server for vanishing when it exits.
func (c *Container) unlessAutoRemoved(err error) error {
	if c.owned == nil && errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
