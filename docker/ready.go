package docker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// Check returns nil once a service is ready. It is polled until then, unless
// it returns an error marked with [async.Permanent]. Its context lasts for the
// whole wait, so a check that can hang sets a shorter limit of its own.
type Check func(context.Context, *Service) error

func publicCheck(inner core.Check) Check {
	return func(ctx context.Context, s *Service) error { return inner(ctx, s.inner) }
}

// ReadyHTTP passes when a GET of path on the main port is answered with a
// status below 400. Redirects are not followed.
func ReadyHTTP(path string) Check { return publicCheck(core.ReadyHTTP(path)) }

// ReadyLog passes when a line that the container has printed since it last
// started matches the regular expression.
func ReadyLog(pattern string) Check { return publicCheck(core.ReadyLog(pattern)) }

// ReadyHealthy passes when the image's own health check reports healthy.
func ReadyHealthy() Check { return publicCheck(core.ReadyHealthy()) }

// ReadyExec passes when the command, run in the container with no shell, exits
// with code 0. If the command hangs, another is started beside it, and the first
// to end decides.
func ReadyExec(command ...string) Check {
	return func(ctx context.Context, s *Service) error {
		if len(command) == 0 {
			return async.Permanent(errors.New("ReadyExec has no command"))
		}
		interval := min(max(s.inner.ReadyTimeout()/10, time.Second), 5*time.Second)
		return firstToEnd(ctx, interval, func(ctx context.Context) error { return s.Command(ctx, command...).Run() })
	}
}

// firstToEnd runs probe, starts another each time that interval passes, and returns the
// first result. The interval doubles each time. A time limit instead would fail a command
// that is merely slow, and could not stop it.
func firstToEnd(ctx context.Context, interval time.Duration, probe func(context.Context) error) error {
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	first := make(chan error, 1)
	for ; ; interval *= 2 {
		probes.Go(func() {
			select {
			case first <- probe(ctx):
			default:
			}
		})
		select {
		case err := <-first:
			return err
		case <-time.After(interval):
		}
	}
}
