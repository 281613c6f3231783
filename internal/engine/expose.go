package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"runtime"
	"slices"
	"strconv"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
)

// dockerHostName is the name by which containers in a VM reach the machine that runs the
// VM.
const dockerHostName = "host.docker.internal"

// Exposure is an address at which the engine's containers reach a server of this process.
type Exposure struct {
	Addr  string // host:port, for a container
	Close func(context.Context) error
}

// Expose makes the TCP server at addr reachable from the engine's containers.
func (e *Engine) Expose(ctx context.Context, addr string) (Exposure, error) {
	server, err := parseServer(addr)
	if err != nil {
		return Exposure{}, err
	}
	place, err := e.Placement(ctx)
	switch {
	case err != nil:
		return Exposure{}, err
	case e.Kubernetes():
		return e.exposeToPods(server)
	case e.ssh != nil:
		return e.exposeOverSSH(ctx, server)
	case e.Emulated(): // its programs are functions of a process on this machine
		return direct(server.Addr().String(), server.Port()), nil
	case place.self.IsValid():
		return relay(place.self, "", server, anyPeer)
	case e.onThisHost() && e.Rootless():
		return e.exposeToRootless(server)
	case e.onThisHost():
		gateway, err := e.gateway(ctx)
		if err != nil {
			return Exposure{}, err
		}
		return relay(gateway, "", server, anyPeer)
	case e.endpoint.Scheme() == "tcp" && !place.Publish.IsLoopback():
		return e.exposeToDockerInDocker(ctx, server)
	case !inContainer() && (e.desktop() || runtime.GOOS != "linux" && e.endpoint.Scheme() != "tcp"):
		// Desktop, Colima and Podman's machine have a host name that reaches this machine's
		// IPv4 loopback.
		return relay(loopback, cmp.Or(e.podmanHostName(), dockerHostName), server, anyPeer)
	}
	return Exposure{}, fmt.Errorf("the engine at %s runs on %q, from which no route to this process is known", e.endpoint.Host, e.info.Name)
}

func parseServer(addr string) (netip.AddrPort, error) {
	host, port, _ := net.SplitHostPort(addr) // after an error the port is empty, which fails below
	if host == "" || host == "localhost" {
		host = loopback.String()
	}
	server, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || server.Port() == 0 {
		return server, fmt.Errorf("%q is not the address of a server, such as 127.0.0.1:8080", addr)
	}
	if server.Addr().IsUnspecified() {
		server = netip.AddrPortFrom(loopback, server.Port())
	}
	return server, nil
}

func direct(host string, port uint16) Exposure {
	return Exposure{Addr: net.JoinHostPort(host, strconv.Itoa(int(port))), Close: func(context.Context) error { return nil }}
}

// gateway returns the address of the engine's host on its default network.
// Containers on its other networks reach that too.
func (e *Engine) gateway(ctx context.Context) (netip.Addr, error) {
	bridge, err := e.api.NetworkInspect(ctx, network.NetworkBridge, client.NetworkInspectOptions{})
	if err != nil {
		return netip.Addr{}, fmt.Errorf("finding the engine's default network: %w", err)
	}
	for _, config := range bridge.Network.IPAM.Config {
		if config.Gateway.Is4() {
			return config.Gateway, nil
		} else if config.Subnet.Addr().Is4() { // until its first restart, an engine may not name the gateway
			return config.Subnet.Masked().Addr().Next(), nil
		}
	}
	return netip.Addr{}, errors.New("the engine's default network has no IPv4 gateway")
}

func (e *Engine) exposeOverSSH(ctx context.Context, server netip.AddrPort) (Exposure, error) {
	on, name := loopback, dockerHostName
	if e.Rootless() {
		return Exposure{}, errors.New("the containers of a rootless engine cannot reach an SSH forward on its host")
	} else if !e.desktop() {
		var err error
		if on, err = e.gateway(ctx); err != nil {
			return Exposure{}, err
		}
		name = on.String()
	}
	forward, err := e.ssh.Reverse(ctx, on, server)
	if err != nil {
		return Exposure{}, err
	}
	return Exposure{Addr: direct(name, forward.Addr.Port()).Addr, Close: forward.Close}, nil
}

// exposeToRootless listens on an external address of this machine. A rootless engine's
// bridges are not visible on the host, and its containers cannot reach the host's
// loopback. Their connections come from a process of this machine, so connections from
// other machines are refused.
func (e *Engine) exposeToRootless(server netip.AddrPort) (Exposure, error) {
	own, err := ownPrefixes()
	if err != nil {
		return Exposure{}, err
	}
	external := slices.IndexFunc(own, func(p netip.Prefix) bool { return p.Addr().Is4() && p.Addr().IsGlobalUnicast() })
	if external < 0 {
		return Exposure{}, errors.New("this machine has only its loopback, which the containers of a rootless engine cannot reach")
	}
	return relay(own[external].Addr(), e.podmanHostName(), server, func(peer netip.Addr) bool {
		return slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Addr() == peer })
	})
}

// exposeToDockerInDocker handles an engine that is on one of this process's networks. Its
// containers' connections come from the engine's own address.
func (e *Engine) exposeToDockerInDocker(ctx context.Context, server netip.AddrPort) (Exposure, error) {
	u, err := url.Parse(e.endpoint.Host)
	if err != nil {
		return Exposure{}, err
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", u.Hostname())
	if err != nil {
		return Exposure{}, err
	}
	own, err := ownPrefixes()
	if err != nil {
		return Exposure{}, err
	}
	for _, addr := range addrs {
		for _, prefix := range own {
			if addr = addr.Unmap(); prefix.Contains(addr) {
				return relay(prefix.Addr(), "", server, func(peer netip.Addr) bool { return peer == addr })
			}
		}
	}
	return Exposure{}, fmt.Errorf("the engine at %s is on none of this machine's networks, so its containers have no known route here; ssh:// can carry one", e.endpoint.Host)
}

// ownPrefixes returns this machine's addresses, each with the size of its network.
func ownPrefixes() ([]netip.Prefix, error) {
	addrs, err := net.InterfaceAddrs()
	var prefixes []netip.Prefix
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, err
}
