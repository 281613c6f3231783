package engine

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
)

// Docker serves a port that is published on loopback through a process of its own,
// docker-proxy, which about doubles the time of a round trip. A test on the engine's host
// can make the connection that the proxy would make: to the container's own address. The
// server sees the same peer either way, the network's gateway.

// directTimeout bounds a direct connect. The kernel completes one at once, unless a
// firewall drops it.
const directTimeout = 2 * time.Second

// directKeepAlive ends a connection whose container was killed before it could send all
// its output and close. The proxy would have closed it by exiting. A paused container's
// kernel still answers the probes.
var directKeepAlive = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 3}

// directTargets holds a *directTarget for each published address that has one.
var directTargets sync.Map

// directTarget is the container's side of a published port.
type directTarget struct {
	addr      netip.AddrPort
	published netip.AddrPort
	// process is the open /proc folder of the container's first process. It is empty once
	// that process is gone, even if another gets its id.
	process *os.Root
}

// AllowDirect lets [Dial] bypass the proxy of the route to port, until the route is closed.
// It does nothing unless the container's network is a bridge in this process's network
// namespace, which rules out virtual machines, rootless engines and remote ones.
func (r *Route) AllowDirect(c *container.InspectResponse, port network.Port) {
	if port.Proto() != network.TCP || r.forward != nil || r.Host != loopback.String() || len(c.NetworkSettings.Networks) != 1 {
		return
	}
	for _, n := range c.NetworkSettings.Networks {
		if !n.IPAddress.Is4() || !hasBridge(n.NetworkID) {
			continue
		}
		pid := strconv.Itoa(c.State.Pid)
		process, err := os.OpenRoot("/proc/" + pid)
		if err != nil {
			return
		}
		r.direct = &directTarget{
			addr: netip.AddrPortFrom(n.IPAddress, port.Num()), published: netip.AddrPortFrom(loopback, uint16(r.Port)), process: process,
		}
		if ContainerOf(pid) == c.ID { // the engine may have other process ids than ours
			directTargets.Store(r.Addr(), r.direct)
		}
	}
}

func (r *Route) endDirect() {
	podTargets.CompareAndDelete(r.Addr(), r.pod)
	if r.direct != nil {
		directTargets.CompareAndDelete(r.Addr(), r.direct)
		_ = r.direct.process.Close() // it was only read
	}
}

// hasBridge reports whether this process's network namespace has the bridge of a Docker
// network, which is named for the network's random id.
func hasBridge(networkID string) bool {
	_, err := os.Stat("/proc/sys/net/ipv4/conf/br-" + networkID[:min(len(networkID), 12)])
	return err == nil
}

// HasDirect reports whether [Dial] may reach addr directly.
func HasDirect(addr string) bool {
	_, ok := directTargets.Load(addr)
	_, isPod := podTargets.Load(addr)
	return ok || isPod
}

// DialFunc is the type of [net.Dialer.DialContext].
type DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// Dial returns a function that is like dial, but that connects straight to the container
// if an address is a port that it publishes, and [Route.AllowDirect] has allowed that.
// If that fails, it dials the address as given, so errors name the address that the user knows.
// A connect to a pod's own address fails soon if the pod has gone.
func Dial(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		if pod, ok := podTargets.Load(addr); ok {
			return pod.(*podTarget).connect(ctx, dial, addr)
		}
		if target, ok := directTargets.Load(addr); ok {
			conn, err := target.(*directTarget).connect(ctx, dial)
			if err == nil {
				return conn, nil
			}
			// A server that is still starting refuses the connection. Any other failure would recur.
			if ctx.Err() == nil && !errors.Is(err, syscall.ECONNREFUSED) {
				directTargets.CompareAndDelete(addr, target)
			}
		}
		return dial(ctx, network, addr)
	}
}

var errStopped = errors.New("the container has stopped")

// connect dials the container. When one stops or leaves its network, the engine gives its address
// to the next, so a connection counts only if the container had it both before and after.
func (t *directTarget) connect(ctx context.Context, dial DialFunc) (net.Conn, error) {
	if !t.hasAddress() {
		return nil, errStopped
	}
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	conn, err := dial(ctx, "tcp", t.addr.String())
	if err != nil {
		return nil, err
	} else if !t.hasAddress() {
		return nil, errors.Join(errStopped, conn.Close())
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(directKeepAlive) // if this fails, the dialer's setting stays
		conn = directConn{tcp, t.published}
	}
	return conn, nil
}

// directConn gives the published port as its remote address. pgx dials that address to cancel a
// statement, when the container's own may lead nowhere, or to another container.
type directConn struct {
	*net.TCPConn
	published netip.AddrPort
}

func (c directConn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.published) }

// hasAddress reports whether the container's routing table still lists its address.
func (t *directTarget) hasAddress() bool {
	routes, _ := t.process.ReadFile("net/fib_trie") // none once the process has exited
	return bytes.Contains(routes, []byte("|-- "+t.addr.Addr().String()+"\n"))
}
