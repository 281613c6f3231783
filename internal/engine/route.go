package engine

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/moby/moby/api/types/network"
)

// Route is the address at which this process reaches one published port, with the
// forward behind it, if any.
type Route struct {
	Host    string
	Port    int
	forward forward       // nil if the port needs no forward
	direct  *directTarget // nil unless the engine's proxy can be bypassed
	pod     *podTarget    // nil unless the address is a pod's own
}

// forward carries a loopback port's connections through SSH or a cluster's API server.
type forward interface {
	Err() error
	Close(context.Context) error
}

// Addr returns host:port.
func (r *Route) Addr() string { return net.JoinHostPort(r.Host, strconv.Itoa(r.Port)) }

// Err returns what ssh printed if it has died since the route was opened. The
// route listens again after the next call to the engine.
func (r *Route) Err() error {
	if r.forward == nil {
		return nil
	}
	return r.forward.Err()
}

// Close ends the route. The port stays published. If ssh had died, the error
// holds what it printed.
func (r *Route) Close(ctx context.Context) error {
	r.endDirect()
	if r.forward == nil {
		return nil
	}
	if err := r.forward.Close(ctx); err != nil {
		return fmt.Errorf("the forward at %s: %w", r.Addr(), err)
	}
	return nil
}

// ForwardCommand returns the shell command that reopens the routes to these ports after
// this process has ended. It is empty if the ports need no forward.
func (e *Engine) ForwardCommand(ports ...int) string {
	if e.Kubernetes() {
		return e.Cluster().ForwardCommand(ports...)
	} else if e.ssh == nil {
		return ""
	}
	return e.ssh.ForwardCommand(ports...)
}

// ForwardAdvice is the text that follows an address which needs this [Engine.ForwardCommand].
func ForwardAdvice(command string) string {
	if command == "" {
		return ""
	}
	return " (after running " + command + ")"
}

// Route opens a route to a published port of the container id. It lasts until it is closed
// or the process ends.
func (e *Engine) Route(ctx context.Context, id string, port network.Port, binding network.PortBinding) (*Route, error) {
	if e.Kubernetes() {
		return e.routeToPod(ctx, id, port)
	}
	place, err := e.Placement(ctx)
	if err != nil {
		return nil, err
	}
	number, err := strconv.ParseUint(binding.HostPort, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("the engine published %s on port %q: %w", port, binding.HostPort, err)
	}
	bound := place.Publish
	if binding.HostIP.IsValid() && !binding.HostIP.IsUnspecified() {
		bound = binding.HostIP
	}
	switch {
	case place.forwarded && port.Proto() != network.TCP:
		return nil, fmt.Errorf("port %s: SSH cannot forward UDP; set %s to an address of the engine's host to reach its ports directly", port, HostVariable)
	case place.forwarded:
		forward, err := e.ssh.Forward(ctx, netip.AddrPortFrom(bound, uint16(number)))
		if err != nil {
			return nil, fmt.Errorf("port %s (%s bypasses SSH): %w", port, HostVariable, err)
		}
		return &Route{Host: forward.Addr.Addr().String(), Port: int(forward.Addr.Port()), forward: forward}, nil
	case bound != place.Publish:
		// IPv4 and IPv6 can get different ports, so a name such as localhost will not do.
		return &Route{Host: bound.String(), Port: int(number)}, nil
	}
	return &Route{Host: place.Host, Port: int(number)}, nil
}
