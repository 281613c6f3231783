package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
)

// HostVariable names the variable that gives the address at which the test
// reaches the engine's published ports.
const HostVariable = "ZUKHRUF_TESTING_HOST"

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Placement says how this process reaches the engine's host.
type Placement struct {
	Publish    netip.Addr // the address on the engine's host where ports are published
	Host       string     // the address at which this process reaches them
	SharesDisk bool       // a path here is the same path on the engine's host

	forwarded bool       // ports are reached through ssh
	self      netip.Addr // this process's address, if it runs in one of the engine's containers
}

// Placement finds out how this process reaches published ports.
func (e *Engine) Placement(ctx context.Context) (Placement, error) {
	if e.Local() || e.Kubernetes() {
		return reachedAt("localhost", e.Local()), nil
	}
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
		return e.place.overridden(host)
	}
	return *e.place, nil
}

func (p Placement) overridden(host string) (Placement, error) {
	host = strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
	if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(host, ":/@ ") {
		return Placement{}, fmt.Errorf("%s=%s: give a host's name or address, with no scheme and no port", HostVariable, host)
	}
	place := reachedAt(host, p.SharesDisk)
	place.self = p.self
	return place, nil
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
	sameHost := e.onThisHost()
	switch {
	case e.ssh != nil:
		return Placement{Publish: loopback, Host: loopback.String(), forwarded: true}, nil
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

// hostnameMount matches a file that Docker and Podman mount into each container.
var hostnameMount = regexp.MustCompile(`containers/([0-9a-f]{64})/(?:userdata/)?hostname /etc/hostname `)

// ContainerOf returns the id of the container that holds a process of this
// Linux kernel, such as "self", or "" if that cannot be seen.
func ContainerOf(process string) string {
	mounts, _ := os.ReadFile("/proc/" + process + "/mountinfo")
	if found := hostnameMount.FindSubmatch(mounts); found != nil {
		return string(found[1])
	}
	return ""
}

// ownNetwork returns this process's endpoint on one of the engine's networks, preferably
// the default one. It returns nil if the process is not in one of the engine's containers.
func (e *Engine) ownNetwork(ctx context.Context, hostname string) (*network.EndpointSettings, error) {
	id := cmp.Or(ContainerOf("self"), hostname) // the hostname is the id by default
	self, err := e.api.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) || err == nil && self.Container.Config.Hostname != hostname {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	networks := self.Container.NetworkSettings.Networks
	for _, name := range append([]string{network.NetworkBridge}, slices.Sorted(maps.Keys(networks))...) {
		if n := networks[name]; n != nil && n.Gateway.IsValid() {
			return n, nil
		}
	}
	return nil, nil
}

// locateFromContainer finds the placement for a test that runs in a container with the
// engine's socket mounted.
func (e *Engine) locateFromContainer(ctx context.Context, hostname string) (Placement, error) {
	own, err := e.ownNetwork(ctx, hostname)
	if err != nil || own == nil {
		return reachedAt("localhost", false), err
	}
	place := Placement{Publish: own.Gateway, Host: own.Gateway.String(), self: own.IPAddress}
	if e.desktop() {
		// Desktop publishes ports on the machine that runs its VM, not on the gateway.
		place.Publish, place.Host = loopback, dockerHostName
	}
	return place, nil
}

// desktop reports whether the engine is Docker Desktop. Newer releases call themselves
// "Docker Desktop (containerized)".
func (e *Engine) desktop() bool { return strings.HasPrefix(e.info.OperatingSystem, "Docker Desktop") }

// onThisHost reports whether the engine runs on this machine. It compares host names,
// because a VM or a container has its own.
func (e *Engine) onThisHost() bool {
	hostname, err := os.Hostname()
	return e.Emulated() || err == nil && hostname == e.info.Name
}
