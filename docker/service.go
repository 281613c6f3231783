package docker

import (
	"context"
	"testing"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// Service is a container whose published ports the test can reach.
type Service struct {
	*Container
	Host string
	Port int // where Options.Port is published, or else the first of Options.Ports
	// Env is the container's environment. On a shared server it holds the Secrets that the
	// server was created with.
	Env map[string]string

	inner *core.Service
}

// Serve starts a server of the test's own, publishes its ports, and returns
// when it is ready. If it exits first, the test fails at once with its exit
// code and output.
func (e *Engine) Serve(t testing.TB, o Options) *Service {
	t.Helper()
	s := new(Service)
	return s.syncWith(acquireWith(t, e, core.Serve, o.inner(s)))
}

// Reuse returns the engine's one server with this configuration, which it
// starts if there is none. Processes and runs share that server, and each
// acquisition runs the readiness check.
//
// The test's cleanup only disconnects. The server stays until docker stop,
// which also removes it, until zukhruf prune -servers, or until
// [Service.Remove]. So it cannot use a volume, network, directory or image that
// belongs to a run. When another image is put behind the same tag, the next
// acquisition starts a new server.
func (e *Engine) Reuse(t testing.TB, o Options) *Service {
	t.Helper()
	s := new(Service)
	return s.syncWith(acquireWith(t, e, core.Reuse, o.inner(s)))
}

// syncWith copies inner's fields to s, and returns s. It writes only those that have
// changed, so that a goroutine may read Env or call Addr during a restart.
func (s *Service) syncWith(inner *core.Service) *Service {
	if s.inner != inner {
		s.inner, s.Env = inner, inner.Env
		s.Container = &Container{ID: inner.ID, inner: inner.Container, service: s}
	}
	if s.Host != inner.Host || s.Port != inner.Port {
		s.Host, s.Port = inner.Host, inner.Port
	}
	return s
}

// Addr returns the main port's address, as host:port. It is empty for a container of a
// [Group] that publishes no port.
func (s *Service) Addr() string {
	return s.inner.Addr()
}

// AddrOf returns the address of one of Options.Ports, such as "9000" or "53/udp".
func (s *Service) AddrOf(port string) (string, error) {
	return s.inner.AddrOf(port)
}

// Remove removes the container, for all its users if it is a shared server.
func (s *Service) Remove(ctx context.Context) error {
	return s.inner.Remove(ctx)
}

// Disconnect closes the service's SSH forwards, if it has any. The container
// runs on. If a forward had died, the error holds what ssh printed.
func (s *Service) Disconnect(ctx context.Context) error {
	return s.inner.Disconnect(ctx)
}
