package ssh

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
)

const (
	localForward  = 1
	remoteForward = 2
	// socketPort marks an address whose host is a socket's path.
	socketPort = math.MaxUint32 - 1
	// portAttempts is how often a forward may find its port taken.
	portAttempts = 8
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

type address struct {
	host string
	port uint32
}

func addressOf(a netip.AddrPort) address { return address{a.Addr().String(), uint32(a.Port())} }

type route struct {
	direction      uint32
	listen, target address
}

func (r route) message(kind uint32) message {
	return request(kind).numbers(r.direction).text(r.listen.host).numbers(r.listen.port).text(r.target.host).numbers(r.target.port)
}

// Forward is a port on which ssh, or the host's sshd, listens. It lasts until it
// is closed, or until ssh or this process ends.
type Forward struct {
	Addr  netip.AddrPort // where it listens
	route route
	login *login
}

// Err returns what ssh printed if the forward has been lost, and otherwise nil.
func (f *Forward) Err() error { return f.login.lost() }

// Close stops the listening. Connections that are open stay so. If the forward
// had been lost, the error holds what ssh printed.
func (f *Forward) Close(ctx context.Context) error {
	return f.login.tell(ctx, f.route.message(closeForward))
}

// Forward makes a port of the host reachable on this machine's loopback.
func (h *Host) Forward(ctx context.Context, target netip.AddrPort) (*Forward, error) {
	return using(ctx, h, 0, func(l *login) (*Forward, error) {
		if !l.forwards.Load() {
			// The server is asked only when a connection comes, and its client would just see a reset.
			if err := l.knock(ctx, target); err != nil && !errors.Is(err, errRefused) {
				return nil, err
			} else if err != nil && strings.Contains(l.printed(), "administratively prohibited") {
				return nil, fmt.Errorf("the sshd of %s forbids port forwarding (see AllowTcpForwarding, and the key's options)", h.name)
			}
			l.forwards.Store(true)
		}
		return l.forward(ctx, localForward, addressOf(target), freePort)
	})
}

// freePort returns a port that was free a moment ago: ssh cannot be left to choose.
func freePort() (netip.AddrPort, error) {
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(loopback, listener.Addr().(*net.TCPAddr).AddrPort().Port()), listener.Close()
}

func (l *login) forward(ctx context.Context, direction uint32, target address, choose func() (netip.AddrPort, error)) (*Forward, error) {
	for attempt := 1; ; attempt++ {
		listen, err := choose()
		if err != nil {
			return nil, err
		}
		f := &Forward{Addr: listen, route: route{direction, addressOf(listen), target}, login: l}
		if err = l.tell(ctx, f.route.message(openForward)); err == nil {
			return f, nil
		} else if !errors.Is(err, errRefused) || attempt == portAttempts {
			return nil, err
		}
	}
}

// knock has the host connect to addr, and hang up.
func (l *login) knock(ctx context.Context, addr netip.AddrPort) error {
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer ours.Close()
	defer theirs.Close()
	return l.tell(ctx, request(stdioForward).text("").text(addr.Addr().String()).numbers(uint32(addr.Port())), theirs, theirs)
}

// Reverse makes a server of this machine reachable at one address of the host,
// and at no other.
func (h *Host) Reverse(ctx context.Context, on netip.Addr, server netip.AddrPort) (*Forward, error) {
	// A port of the server's choosing could not be closed again. These lie below the ephemeral ones.
	choose := func() (netip.AddrPort, error) { return netip.AddrPortFrom(on, 20000+rand.N[uint16](12000)), nil }
	return using(ctx, h, 0, func(l *login) (*Forward, error) {
		err := l.checkReverse(ctx, choose)
		if err != nil {
			return nil, fmt.Errorf("the sshd of %s cannot listen on %s: %w", h.name, on, err)
		}
		return l.forward(ctx, remoteForward, addressOf(server), choose)
	})
}

// checkReverse tries a forward that leads to nobody's server, because sshd does
// not say when it listens on another address than the one asked for.
func (l *login) checkReverse(ctx context.Context, choose func() (netip.AddrPort, error)) (err error) {
	trial, err := l.forward(ctx, remoteForward, address{l.folder.path("nowhere"), socketPort}, choose)
	if err != nil {
		return fmt.Errorf("%w (see AllowTcpForwarding)", err)
	}
	defer func() { err = errors.Join(err, trial.Close(ctx)) }()
	if trial.Addr.Addr() == loopback {
		return nil
	}
	const advice = `set "GatewayPorts clientspecified" in its sshd_config`
	if err := l.knock(ctx, trial.Addr); errors.Is(err, errRefused) {
		return errors.New("it keeps forwards on its loopback, which containers do not reach; " + advice)
	} else if err != nil {
		return err
	}
	if l.knock(ctx, netip.AddrPortFrom(loopback, trial.Addr.Port())) == nil {
		return errors.New("it would open the test's server to its whole network; " + advice)
	}
	return nil
}
