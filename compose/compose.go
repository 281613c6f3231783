// Package compose runs a Compose file for a test, with the user's own docker compose.
//
// Each call of [Up] gets a copy of the stack with its own containers, networks, volumes,
// built images and ports. So tests can run one file in parallel, and beside a stack that
// the developer has running from it.
package compose

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
)

// Options says what to run. The zero value runs what docker compose up would run in the
// test's folder.
type Options struct {
	// Files are merged in order, as by -f. By default Compose looks in the test's folder
	// and then in the folders above it.
	Files []string
	// Services are started with what they depend on. The default is every service that has
	// no profile, or one of Profiles.
	Services, Profiles []string
	// Env is added to the test's own variables, for the files' ${NAME}. It overrides .env.
	Env map[string]string
	// Engine defaults to [docker.Default].
	Engine *docker.Engine

	// Jobs names the services that run once and exit. Up waits until they have exited with
	// code 0. A service on whose completion another depends is always a job.
	//
	// If Jobs is nil, Up also recognises a job that has no ports and no healthcheck: by a name
	// such as migrate, seed or db-init, or because it says restart: "no" and nothing depends
	// on it. If another such service exits by itself after Up has returned, the test fails.
	Jobs []string
	// Ready has readiness checks by service name. A check replaces the wait for the
	// service's first port, and follows its health check if it has one.
	Ready map[string]docker.Check
	// ReadyTimeout limits the time from the first container's start until all are ready.
	// Pulls and builds come before that. The default is 2 minutes.
	ReadyTimeout time.Duration
}

// Stack is a running copy of a Compose project.
type Stack struct {
	// Name is the project's unique name, for docker compose -p.
	Name string

	group    *docker.Group
	services map[string][]*docker.Service
	networks map[string]string
	used     sync.Map // the names of the services whose handles the test has asked for
}

// Up starts a stack. It returns when the services are ready and the jobs have exited with
// code 0. If a service fails, the test fails with that service's name and output.
//
// A service with a health check is ready when it is healthy. Another is ready when its
// first published port answers or, if it has no such TCP port, when it is running.
func Up(t testing.TB, o Options) *Stack {
	t.Helper()
	if o.Engine == nil {
		o.Engine = docker.Default(t)
	}
	s := new(Stack)
	var unawaited []string
	s.group = o.Engine.Group(t, docker.GroupOptions{Kind: "Compose stack", Create: func(ctx context.Context, g *docker.Group) error {
		p, err := load(ctx, g, o)
		if err != nil {
			return err
		}
		containers, err := p.create(ctx)
		if err != nil {
			return err
		}
		s.Name, s.networks = g.Name, map[string]string{}
		for key, network := range p.model.children("networks") {
			s.networks[key] = network.text("name")
		}
		s.services, err = p.start(ctx, containers)
		unawaited = p.unawaited
		return err
	}})
	s.watchForJobs(t, unawaited)
	return s
}

// Service returns a service's container, or its first replica. Addr is the address of the
// first of its ports in the file, and AddrOf takes the container's side of any of them.
func (s *Stack) Service(name string) (*docker.Service, error) {
	replicas, err := s.Replicas(name)
	if err != nil {
		return nil, err
	}
	return replicas[0], nil
}

// Replicas returns all of a service's containers, in the order of their numbers.
func (s *Stack) Replicas(name string) ([]*docker.Service, error) {
	if len(s.services[name]) == 0 {
		return nil, fmt.Errorf("the stack has no container of a service %q; it has %q", name, slices.Sorted(maps.Keys(s.services)))
	}
	s.used.Store(name, true)
	return slices.Clone(s.services[name]), nil
}

// Network returns the engine's name for one of the file's networks, such as "default". A
// container that joins it with a [docker.Link] reaches the services by their names.
func (s *Stack) Network(name string) (string, error) {
	if s.networks[name] == "" {
		return "", fmt.Errorf("the stack has no network %q; it has %q", name, slices.Sorted(maps.Keys(s.networks)))
	}
	return s.networks[name], nil
}

// Cleanup removes the stack early, with its volumes, networks and built images. It may be
// repeated.
func (s *Stack) Cleanup(ctx context.Context) error { return s.group.Cleanup(ctx) }
