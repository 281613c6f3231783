package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
)

// errGone says that a service exited or vanished, and that its exit code or output is not
// known.
var errGone = errors.New("the container is gone")

// Service implements docker.Service.
type Service struct {
	*Container
	Host string
	Port int
	// Env is set at the first connect, and never changes.
	Env map[string]string

	ports   []network.Port // the main one first
	started Check          // or nil
	ready   Check
	timeout time.Duration
	// inspected is a description that was read a moment ago, which saves the first connect a call.
	inspected *container.InspectResponse

	mu            sync.Mutex // also held to write the exported fields
	boot          boot
	routes        map[network.Port]*engine.Route
	stayConnected bool // the routes last as long as the process
}

// boot is the container's state and runtime at its latest start, read when its routes were
// opened.
type boot struct {
	container.State
	runtime string
}

func (s *Service) currentBoot() boot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.boot
}

// Serve implements docker.Engine.Serve.
func Serve(ctx context.Context, owner fixture.Owner, e *engine.Engine, o Options) (*Service, error) {
	return acquire(ctx, owner, e, describeImage(e, o.Image), func(a *acquisition) (*Service, error) {
		r, err := a.publishedRequest(ctx, o)
		if err != nil {
			return nil, err
		}
		c, err := a.createOwned(ctx, r)
		if err != nil {
			return nil, err
		}
		s := newService(c, r, o)
		if err := a.start(ctx); err != nil {
			return nil, err
		}
		defer a.report(s.waiting)()
		return s, s.await(ctx, c.watchRunning(ctx))
	})
}

func (a *acquisition) publishedRequest(ctx context.Context, o Options) (*request, error) {
	place, err := a.engine.Placement(ctx)
	if err != nil {
		return nil, err
	}
	if o, err = Localize(ctx, a.engine, o); err != nil {
		return nil, err
	}
	r, err := a.request(o, place.Publish)
	switch {
	case err != nil:
		return nil, err
	case len(r.ports) == 0:
		return nil, errors.New("Options.Port is required: the port on which the server listens inside its container")
	case r.ports[0].Proto() != network.TCP && o.Ready == nil:
		return nil, errors.New("a server with no TCP Options.Port needs an Options.Ready check")
	}
	return r, nil
}

func newService(c *Container, r *request, o Options) *Service {
	c.service = &Service{Container: c, ports: r.ports, started: o.Started, ready: o.Ready, timeout: cmp.Or(o.ReadyTimeout, ready.DefaultTimeout)}
	if o.Ready == nil {
		c.service.ready = PortAnswers
	}
	return c.service
}

func (s *Service) waiting() string { return "waiting for " + s.describe() + " to be ready" }

// await connects to the service and polls its check, until that passes or the
// watch sees the container exit. It stops the watch.
func (s *Service) await(ctx context.Context, watch *exitWatch) error {
	defer watch.stop()
	alive, exited := context.WithCancelCause(ctx)
	defer exited(nil)
	var code int
	var lost error // why the code is not known
	go func() {
		if code, lost = s.awaitExitCode(alive, watch); lost == nil || errdefs.IsNotFound(lost) {
			// Unless the cause wraps Canceled, the client reports an interrupted call as a lost engine.
			exited(fmt.Errorf("%w: %w", errGone, context.Canceled))
		}
	}()
	var lastProbe error
	connected := false
	poll := ready.Poll(s.timeout)
	poll.OnFailure = func(_ int, err error) {
		if lastProbe == nil || !errors.Is(err, context.Canceled) {
			lastProbe = err
		}
	}
	err := async.Timebox(alive, func(ctx context.Context) error {
		if !connected {
			if err := s.connect(ctx); err != nil {
				return err
			}
			connected = true
			if s.started != nil {
				if err := s.started(ctx, s); err != nil {
					return async.Permanent(fmt.Errorf("Options.Started: %w", err))
				}
			}
		}
		err := s.ready(ctx, s)
		if lost := s.lostRoute(); err != nil && lost != nil {
			return async.Permanent(lost)
		} else if err != nil {
			return err
		}
		return s.checkNotLoopback(ctx)
	}, poll)
	if err == nil {
		return nil
	}
	// ctx may have ended, and the explanation is what the user needs most.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if !errors.Is(context.Cause(alive), errGone) {
		if s.owned == nil {
			err = fmt.Errorf("%w; it was left running (after %s, the next test starts another)", err, s.engine.StopCommand(s.ID))
		}
		return fmt.Errorf("it did not become ready: %w%s", err, logtail.WithOutput(s.tail(ctx, "")))
	}
	if lost != nil || s.owned == nil && watch.output == nil {
		return fmt.Errorf("%w; the last readiness check: %w", errGone, lastProbe)
	}
	output := s.tail(ctx, "")
	if watch.output != nil {
		output = watch.output.String()
	}
	return fmt.Errorf("%w\nit never became ready; the last check: %w", s.engine.ExitError(ctx, s.ID, code, output), lastProbe)
}

// connect opens a route to each port. A binding can be empty just after the start.
func (s *Service) connect(ctx context.Context) error {
	found := s.inspected
	if s.inspected = nil; found == nil {
		inspected, err := s.Inspect(ctx)
		if err != nil {
			return err
		}
		found = &inspected
	}
	for _, port := range s.ports {
		if bindings := found.NetworkSettings.Ports[port]; len(bindings) == 0 || bindings[0].HostPort == "" {
			return fmt.Errorf("port %s is not published", port)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.routes == nil {
		s.routes = map[network.Port]*engine.Route{}
	}
	for _, port := range s.ports {
		if s.routes[port] != nil {
			continue
		}
		bindings := found.NetworkSettings.Ports[port]
		ipv4 := slices.IndexFunc(bindings, func(b network.PortBinding) bool { return !b.HostIP.Is6() })
		route, err := s.engine.Route(ctx, s.ID, port, bindings[max(ipv4, 0)])
		if err != nil {
			return async.Permanent(err)
		}
		route.AllowDirect(found, port)
		s.routes[port] = route
	}
	if route := s.mainRoute(); route != nil {
		s.Host, s.Port = route.Host, route.Port
	}
	s.boot = boot{*found.State, found.HostConfig.Runtime}
	if s.Env == nil { // a restart does not change it
		s.Env = map[string]string{}
		for _, pair := range found.Config.Env {
			key, value, _ := strings.Cut(pair, "=")
			s.Env[key] = value
		}
	}
	return nil
}

// mainRoute returns nil if the service is disconnected, or is a group's container that
// publishes no port. The caller holds s.mu.
func (s *Service) mainRoute() *engine.Route {
	if len(s.ports) == 0 {
		return nil
	}
	return s.routes[s.ports[0]]
}

// lostRoute returns what ssh printed, if it has died and taken the routes with it.
func (s *Service) lostRoute() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if route := s.mainRoute(); route != nil {
		return route.Err()
	}
	return nil
}

// BootID identifies the container's latest start.
func (s *Service) BootID() string { return s.ID + " " + s.currentBoot().StartedAt }

// ReadyTimeout returns how long the readiness check may take.
func (s *Service) ReadyTimeout() time.Duration { return s.timeout }

// Addr implements docker.Service.Addr.
func (s *Service) Addr() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ports) == 0 {
		return ""
	}
	return net.JoinHostPort(s.Host, strconv.Itoa(s.Port))
}

// AddrOf implements docker.Service.AddrOf.
func (s *Service) AddrOf(port string) (string, error) {
	parsed, err := parsePort(port)
	if err != nil {
		return "", err
	}
	if !slices.Contains(s.ports, parsed) {
		return "", fmt.Errorf("port %s is not among the published ports %v; add it to Options.Ports", parsed, s.ports)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.routes[parsed] == nil {
		return "", fmt.Errorf("the test has disconnected from %s", s.describe())
	}
	return s.routes[parsed].Addr(), nil
}

// Remove implements docker.Service.Remove.
func (s *Service) Remove(ctx context.Context) error {
	if s.owned != nil {
		return s.Cleanup(ctx)
	}
	return errors.Join(s.engine.RemoveContainer(ctx, s.ID), s.Disconnect(ctx))
}

// StayConnected keeps the service's routes open after its owner has ended. It is for a
// shared server that the whole process goes on using.
func (s *Service) StayConnected() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stayConnected = true
}

// Disconnect implements docker.Service.Disconnect.
func (s *Service) Disconnect(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stayConnected {
		return nil
	}
	var errs []error
	for _, route := range s.routes {
		errs = append(errs, route.Close(ctx))
	}
	s.routes = nil
	return errors.Join(errs...)
}
