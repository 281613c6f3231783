package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
)

// Check returns nil once a program is ready. It is polled until then, unless it returns an
// error marked with [async.Permanent]. Its context lasts for the whole wait, and ends if the
// program exits. Under [Start], the Service has no address.
type Check func(context.Context, *Service) error

// ReadyHTTP passes when a GET of path is answered with a status below 400. Redirects are not
// followed.
func ReadyHTTP(path string) Check {
	return func(ctx context.Context, s *Service) error {
		if s.port == 0 {
			return async.Permanent(errors.New("ReadyHTTP needs a port: use Serve instead of Start"))
		}
		return ready.HTTP(ctx, s.Addr(), path)
	}
}

// ReadyLog passes when a line that the program has printed since it last started matches the
// regular expression. Under [Serve] the port must accept a connection too, because many
// servers say that they are listening just before they do.
func ReadyLog(pattern string) Check {
	return func(ctx context.Context, s *Service) error {
		err := ready.Log(ctx, pattern, func(w, _ io.Writer) error { return follow(ctx, w, s.output, s.current.Load().outputStart) })
		if err != nil || s.port == 0 {
			return err
		}
		return portAccepts(ctx, s)
	}
}

// portAccepts is the default check of Serve.
func portAccepts(ctx context.Context, s *Service) error {
	conn, err := ready.Dial(ctx, s.Addr())
	if err != nil {
		return err
	}
	return conn.Close()
}

// awaitReady polls the readiness check until it passes, or the program exits.
func (p *Process) awaitReady(ctx context.Context, r *run) error {
	if p.ready == nil {
		return nil
	}
	alive, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-r.Exited():
			cancel()
		case <-alive.Done():
		}
	}()
	var lastCheck error
	poll := ready.Poll(cmp.Or(p.readyTimeout, ready.DefaultTimeout))
	poll.OnFailure = func(_ int, err error) {
		if lastCheck == nil || !errors.Is(err, context.Canceled) {
			lastCheck = err
		}
	}
	service := p.service()
	err := async.Timebox(alive, func(ctx context.Context) error { return p.ready(ctx, service) }, poll)
	exited := r.HasExited()
	if err == nil && (p.port == 0 || !exited) {
		return nil
	}
	r.exitExpected.Store(true) // the caller gets the failure, so cleanup need not repeat it
	output := logtail.WithOutput(tail(p.output, r.outputStart))
	if !exited {
		return fmt.Errorf("it did not become ready: %w%s", err, output)
	}
	status, err := r.Wait()
	if err != nil {
		return fmt.Errorf("%w%s", err, output)
	}
	err = fmt.Errorf("it %v before it was ready%s", status, output)
	if lastCheck != nil {
		err = fmt.Errorf("%w\nthe last check: %w", err, lastCheck)
	}
	if status.Code == 0 {
		err = fmt.Errorf("%w\nif it runs as a daemon, tell it to stay in the foreground", err)
	}
	return err
}
