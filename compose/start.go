package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	types "github.com/moby/moby/api/types/container"
	"golang.org/x/sync/errgroup"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
)

const (
	defaultReadyTimeout = 2 * time.Minute
	// explainTimeout limits the calls that find out why a stack did not come up.
	explainTimeout = 5 * time.Second
)

var (
	portTaken     = regexp.MustCompile(`(?i)address already in use|port is already allocated|ports are not available`)
	errNotStarted = errors.New("it was not started")
)

// failure is the state of a container that will never become ready.
type failure struct{ error }

// start starts the containers, and returns their handles by service once all are ready.
func (p *project) start(ctx context.Context, containers []container) (map[string][]*docker.Service, error) {
	p.ReadyTimeout = cmp.Or(p.ReadyTimeout, defaultReadyTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, p.ReadyTimeout, fmt.Errorf("Options.ReadyTimeout (%v) has passed: %w", p.ReadyTimeout, context.DeadlineExceeded))
	defer cancel()
	jobs, unclear := p.classify()
	// Compose waits for each service's dependencies. It does not wait for the others.
	err := p.compose(ctx, docker.CLICommand{Args: []string{"start"}})
	for retries := 3; err != nil && retries > 0 && portTaken.MatchString(err.Error()); retries-- {
		err = p.compose(ctx, docker.CLICommand{Args: []string{"start"}}) // the engine chooses another port
	}
	if err != nil {
		return nil, explain(ctx, err, containers, jobs)
	}
	ready := make([]*docker.Service, len(containers))
	waits, waiting := errgroup.WithContext(ctx)
	for i, c := range containers {
		options := docker.Options{Ready: p.Ready[c.service], ReadyTimeout: p.ReadyTimeout}
		for _, port := range containerPorts(p.services()[c.service]) {
			options.Ports = append(options.Ports, port.String())
		}
		waits.Go(func() (err error) {
			if ready[i], err = p.await(waiting, c, jobs[c.service], options); err != nil {
				return fmt.Errorf("service %s: %w", c.service, err)
			}
			return nil
		})
	}
	if err := waits.Wait(); err != nil {
		return nil, err
	}
	services := map[string][]*docker.Service{}
	for i, c := range containers {
		services[c.service] = append(services[c.service], ready[i])
		if !slices.Contains(unclear, c.service) {
			continue
		}
		// It may have exited while the others became ready.
		found, err := c.Inspect(ctx)
		if err != nil {
			return nil, err
		}
		if err := checkState(found.State, false); errors.As(err, new(failure)) {
			return nil, fmt.Errorf("service %s: %w", c.service, err)
		}
		if found.State.Running && !slices.Contains(p.unawaited, c.service) {
			p.unawaited = append(p.unawaited, c.service)
		}
	}
	return services, nil
}

// await waits until a started container is ready. It outlasts restarts by the container's
// restart policy, on which many files rely in place of depends_on.
func (p *project) await(ctx context.Context, c container, job bool, o docker.Options) (ready *docker.Service, err error) {
	err = async.Timebox(ctx, func(ctx context.Context) error {
		before, err := c.Inspect(ctx)
		if ctx.Err() != nil {
			return ctx.Err() // Timebox then reports the previous attempt's error
		} else if err != nil {
			return async.Permanent(err)
		}
		if err := checkState(before.State, job); errors.As(err, new(failure)) || errors.Is(err, errNotStarted) {
			return async.Permanent(err)
		} else if err != nil {
			return err
		}
		options := o
		if !before.State.Running {
			options = docker.Options{} // its ports are no longer published
		} else if hasHealthCheck(before.State) {
			options.Ready = healthyAnd(o.Ready)
		}
		if ready, err = p.group.Serve(ctx, c.Container, options); err == nil {
			return nil
		}
		if after, _ := c.Inspect(ctx); after.State != nil && (after.State.Status != before.State.Status || after.State.StartedAt != before.State.StartedAt) {
			return err // the next attempt judges its new state
		}
		return async.Permanent(err)
	}, async.Options{Timeout: -1, Interval: 5 * time.Millisecond, Backoff: 1.3, MaxInterval: 100 * time.Millisecond})
	return ready, err
}

// checkState returns nil if a container is running and healthy, or has exited with code 0.
// A job must have exited.
func checkState(state *types.State, job bool) error {
	switch {
	case state.Status == types.StateCreated:
		return errNotStarted
	case state.Restarting:
		return fmt.Errorf("it exited with code %d, and is restarting", state.ExitCode)
	case !state.Running && state.ExitCode == 0:
		return nil
	case !state.Running && state.OOMKilled:
		return failure{fmt.Errorf("it exited with code %d and was OOM-killed", state.ExitCode)}
	case !state.Running:
		return failure{fmt.Errorf("it exited with code %d", state.ExitCode)}
	case job:
		return errors.New("it is a job (see Options.Jobs), and has not exited")
	case !hasHealthCheck(state) || state.Health.Status == types.Healthy:
		return nil
	}
	err := fmt.Errorf("its health is %s", state.Health.Status)
	if log := state.Health.Log; len(log) > 0 {
		err = fmt.Errorf("%w; the last check exited with code %d: %s", err, log[len(log)-1].ExitCode, strings.TrimSpace(log[len(log)-1].Output))
	}
	if state.Health.Status == types.Unhealthy {
		return failure{err}
	}
	return err
}

func hasHealthCheck(state *types.State) bool {
	return state.Health != nil && state.Health.Status != "" && state.Health.Status != types.NoHealthcheck
}

// healthyAnd returns the check of a service that has a health check. Restart runs it again.
func healthyAnd(check docker.Check) docker.Check {
	return func(ctx context.Context, s *docker.Service) error {
		if err := docker.ReadyHealthy()(ctx, s); err != nil || check == nil {
			return err
		}
		return check(ctx, s)
	}
}

// explain names the services that made docker compose start fail or time out with err.
func explain(ctx context.Context, err error, containers []container, jobs map[string]bool) error {
	timedOut := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	var causes []error
	for _, c := range containers {
		found, inspectErr := c.Inspect(ctx)
		if inspectErr != nil {
			continue
		}
		problem := checkState(found.State, jobs[c.service])
		if found.State.Error != "" { // the engine could not start it
			problem = failure{errors.New(found.State.Error)}
		}
		if errors.As(problem, new(failure)) || timedOut && problem != nil && !errors.Is(problem, errNotStarted) {
			causes = append(causes, fmt.Errorf("service %s: %w", c.service, problem))
		}
	}
	if len(causes) == 0 || timedOut {
		causes = append(causes, err)
	}
	return errors.Join(causes...)
}
