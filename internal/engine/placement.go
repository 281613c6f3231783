package engine

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
)

// HostVariable names the variable that gives the address at which the test
// reaches the engine's published ports.
const HostVariable = "ZUKHRUF_TESTING_HOST"

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Placement is where the engine's host stands, seen from this process.
type Placement struct {
	Publish    netip.Addr // the address on the engine's host where ports are published
	Host       string     // the address at which this process reaches them
	SharesDisk bool       // a path here is the same path on the engine's host
}

// Placement finds out how this process reaches published ports.
func (e *Engine) Placement(ctx context.Context) (Placement, error) {
	e.placeMu.Lock()
	defer e.placeMu.Unlock()
	if e.place == nil {
		place, err := e.locate(ctx)
		if err != nil {
			return Placement{}, fmt.Errorf("finding the engine's host (%s overrides this): %w", HostVariable, err)
		}
		e.place = &place
	}
	if host := os.Getenv(HostVariable); host != "" {
		return reachedAt(host, e.place.SharesDisk), nil
	}
	return *e.place, nil
}

func reachedAt(host string, sharesDisk bool) Placement {
	if addr, err := netip.ParseAddr(host); host == "localhost" || err == nil && addr.IsLoopback() {
		return Placement{Publish: loopback, Host: loopback.String(), SharesDisk: sharesDisk}
	}
	return Placement{Publish: netip.IPv4Unspecified(), Host: host, SharesDisk: sharesDisk}
}

func (e *Engine) locate(ctx context.Context) (Placement, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return Placement{}, err
	}
	sameHost := e.Emulated() || hostname == e.info.Name
	switch {
	case e.endpoint.Scheme() == "tcp":
		u, err := url.Parse(e.endpoint.Host)
		if err != nil {
			return Placement{}, err
		}
		place := reachedAt(u.Hostname(), false)
		place.SharesDisk = sameHost && place.Publish.IsLoopback()
		return place, nil
	case !sameHost && inContainer():
		return e.locateFromContainer(ctx, hostname)
	}
	// Desktop, Colima and Podman's machine forward loopback ports, and share the home folder.
	return reachedAt("localhost", true), nil
}

func inContainer() bool {
	return slices.ContainsFunc([]string{"/.dockerenv", "/run/.containerenv"}, func(marker string) bool {
		_, err := os.Stat(marker)
		return err == nil
	})
}

// locateFromContainer serves a test that runs in a container with the engine's
// socket mounted: its own gateway is the engine's host.
func (e *Engine) locateFromContainer(ctx context.Context, hostname string) (Placement, error) {
	self, err := e.api.ContainerInspect(ctx, hostname, client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		return reachedAt("localhost", false), nil
	} else if err != nil {
		return Placement{}, err
	}
	networks := self.Container.NetworkSettings.Networks
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		if gateway := networks[name].Gateway; gateway.IsValid() {
			return Placement{Publish: gateway, Host: gateway.String()}, nil
		}
	}
	return reachedAt("localhost", false), nil
}

// Route is this process's way to one published port.
type Route struct {
	Host string
	Port int
}

// Addr returns host:port.
func (r *Route) Addr() string { return net.JoinHostPort(r.Host, strconv.Itoa(r.Port)) }

// Close ends the route. The port stays published.
func (r *Route) Close(context.Context) error { return nil }

// Route opens a way to a port that the engine has published. It lasts until it
// is closed or the process ends.
func (e *Engine) Route(ctx context.Context, port network.Port, binding network.PortBinding) (*Route, error) {
	place, err := e.Placement(ctx)
	if err != nil {
		return nil, err
	}
	number, err := strconv.Atoi(binding.HostPort)
	if err != nil {
		return nil, fmt.Errorf("the engine published %s on port %q: %w", port, binding.HostPort, err)
	}
	// IPv4 and IPv6 can get different ports, so a name such as localhost will not do.
	if binding.HostIP.IsValid() && !binding.HostIP.IsUnspecified() {
		return &Route{Host: binding.HostIP.String(), Port: number}, nil
	}
	return &Route{Host: place.Host, Port: number}, nil
}
