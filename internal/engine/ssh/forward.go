package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

// The options with which ssh makes a forward.
const (
	localForward  = "-L" // listens on this machine
	remoteForward = "-R" // listens on the host
)

const (
	// portAttempts is how many ports a forward tries before it gives up.
	portAttempts = 8
	// refusalTimeout is how long sshd may take to refuse a trial connection.
	refusalTimeout = 5 * time.Second
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// route is a forward as ssh's command line gives it.
type route struct {
	direction string // localForward or remoteForward
	spec      string // where to listen, a colon, and where to connect
}

// control asks the master to "forward" or "cancel" a route.
func (l *login) control(ctx context.Context, command string, r route) error {
	return l.request(ctx, "-O", command, r.direction, r.spec)
}

// Forward is a port on which ssh, or the host's sshd, listens until it is closed
// or this process ends. If ssh dies, the next login listens there again.
type Forward struct {
	Addr     netip.AddrPort // where it listens
	host     *Host
	route    route
	openedBy *login
}

// Err returns nil, unless ssh has died since the forward was made. The error
// then holds what ssh printed.
func (f *Forward) Err() error { return f.openedBy.lost() }

// Close stops the listening. Connections that are open stay so. If ssh has died
// since the forward was made, the error holds what it printed.
func (f *Forward) Close(ctx context.Context) error {
	h := f.host
	h.forwardsMu.Lock()
	current, open := h.forwards[f]
	delete(h.forwards, f)
	h.forwardsMu.Unlock()
	if !open {
		return nil
	}
	defer h.routes.Delete(f.route)
	err := current.control(ctx, "cancel", f.route)
	return cmp.Or(f.Err(), err)
}

// restoreForwards reopens the forwards of a dead login on a new one, at the
// same ports. A process keeps using a shared database server's address for as
// long as it runs. A forward whose port has been taken meanwhile is not
// restored.
func (h *Host) restoreForwards(ctx context.Context, l *login) {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	h.forwardsMu.Lock()
	defer h.forwardsMu.Unlock()
	for f := range h.forwards {
		if l.control(ctx, "forward", f.route) == nil {
			h.forwards[f] = l
		}
	}
}

// Forward makes a port of the host reachable on this machine's loopback.
func (h *Host) Forward(ctx context.Context, target netip.AddrPort) (*Forward, error) {
	return withLogin(ctx, h, 0, func(l *login) (*Forward, error) {
		if !l.mayForward.Load() {
			if err := l.checkForwarding(ctx, target); err != nil {
				return nil, err
			}
			l.mayForward.Store(true)
		}
		return h.forward(ctx, l, localForward, loopback, target.String())
	})
}

// checkForwarding makes a trial connection to target. ssh asks the server only
// when a connection arrives, so the first client of a forbidden forward would
// otherwise see nothing but a reset.
func (l *login) checkForwarding(ctx context.Context, target netip.AddrPort) error {
	trial, cancel := context.WithTimeout(ctx, refusalTimeout)
	defer cancel()
	switch err := l.tryConnect(trial, target); {
	case errors.Is(err, errRefused):
		if strings.Contains(l.logTail(), "administratively prohibited") {
			return fmt.Errorf("the sshd of %s forbids port forwarding (see AllowTcpForwarding, and the key's options)", l.host.name)
		}
		return nil // the target is not listening yet
	case trial.Err() != nil && ctx.Err() == nil:
		return nil // the target keeps the connection open
	default:
		return err
	}
}

// ForwardCommand returns a shell command that does the work of the open forwards
// on these local ports, or "" if there are none.
func (h *Host) ForwardCommand(ports ...int) string {
	h.forwardsMu.Lock()
	defer h.forwardsMu.Unlock()
	var options []string
	for f := range h.forwards {
		if f.route.direction == localForward && slices.Contains(ports, int(f.Addr.Port())) {
			options = append(options, localForward, f.route.spec)
		}
	}
	if options == nil {
		return ""
	}
	command := "ssh -N"
	for _, word := range slices.Concat(options, h.command[1:], []string{"--", h.name}) {
		if !plainWord.MatchString(word) {
			word = shell.Quote(word)
		}
		command += " " + word
	}
	return command
}

var plainWord = regexp.MustCompile(`^[\w.:-]+$`)

// choosePort returns a port that is likely to be free. We must choose it: ssh
// cannot pick a local port, and cannot cancel a remote forward whose port the
// server picked.
func choosePort(direction string, on netip.Addr) (netip.AddrPort, error) {
	if direction == remoteForward {
		return netip.AddrPortFrom(on, 20000+rand.N[uint16](12000)), nil // below the ephemeral ports
	}
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(on, 0)))
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(on, listener.Addr().(*net.TCPAddr).AddrPort().Port()), listener.Close()
}

func (h *Host) forward(ctx context.Context, l *login, direction string, on netip.Addr, target string) (*Forward, error) {
	for attempt := 1; ; attempt++ {
		listen, err := choosePort(direction, on)
		if err != nil {
			return nil, err
		}
		f := &Forward{Addr: listen, route: route{direction, listen.String() + ":" + target}, host: h, openedBy: l}
		if err = f.open(ctx); err == nil {
			return f, nil
		} else if !errors.Is(err, errRefused) || attempt == portAttempts {
			return nil, err
		}
	}
}

// open starts the forward. It refuses a route that another forward has: ssh
// would accept it but keep one listener for both, so closing either would break
// the other.
func (f *Forward) open(ctx context.Context) error {
	h := f.host
	if _, taken := h.routes.LoadOrStore(f.route, true); taken {
		return fmt.Errorf("%w: %s is forwarded already", errRefused, f.Addr)
	}
	if err := f.openedBy.control(ctx, "forward", f.route); err != nil {
		h.routes.Delete(f.route)
		return err
	}
	h.forwardsMu.Lock()
	defer h.forwardsMu.Unlock()
	h.forwards[f] = f.openedBy
	return nil
}

// tryConnect has the host connect to addr and send nothing. It returns when the
// other side has closed the connection too.
func (l *login) tryConnect(ctx context.Context, addr netip.AddrPort) error {
	return l.request(ctx, "-W", addr.String())
}

// Reverse makes a server of this machine reachable at one address of the host,
// and at no other.
func (h *Host) Reverse(ctx context.Context, on netip.Addr, server netip.AddrPort) (*Forward, error) {
	return withLogin(ctx, h, 0, func(l *login) (*Forward, error) {
		if _, checked := l.mayListenOn.Load(on); !checked {
			if err := h.checkReverse(ctx, l, on); err != nil {
				return nil, fmt.Errorf("the sshd of %s cannot listen on %s: %w", h.name, on, err)
			}
			l.mayListenOn.Store(on, true)
		}
		return h.forward(ctx, l, remoteForward, on, server.String())
	})
}

// checkReverse checks that sshd listens on exactly the address on. Depending on
// GatewayPorts, it silently listens on loopback or on all addresses instead.
// The trial forward leads to a socket that does not exist, so it exposes
// nothing.
func (h *Host) checkReverse(ctx context.Context, l *login, on netip.Addr) (err error) {
	trial, err := h.forward(ctx, l, remoteForward, on, l.folder.path("nowhere"))
	if err != nil {
		return fmt.Errorf("%w (see AllowTcpForwarding)", err)
	}
	defer func() { err = errors.Join(err, trial.Close(ctx)) }()
	if on == loopback {
		return nil
	}
	const advice = `set "GatewayPorts clientspecified" in its sshd_config`
	if err := l.tryConnect(ctx, trial.Addr); errors.Is(err, errRefused) {
		return errors.New("it keeps forwards on its loopback, which containers do not reach; " + advice)
	} else if err != nil {
		return err
	}
	// Our forward has this port, so an answer at 127.0.0.2 means that it listens on
	// all addresses.
	if l.tryConnect(ctx, netip.AddrPortFrom(loopback.Next(), trial.Addr.Port())) == nil {
		return errors.New("it would open the test's server to its whole network; " + advice)
	}
	return nil
}
