package loopback

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/internal/sys/accept"
)

const backlog = 512

// listener is a container's TCP port. It has no socket of its own: it is handed
// connections that were accepted on a published port or made by Dial. So no
// bytes need relaying, and the host cannot reach a port that is not published.
type listener struct {
	stack   *Stack
	port    int
	pending chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

// Listen opens a TCP port of the container.
func (s *Stack) Listen(port int) (net.Listener, error) {
	l := &listener{stack: s, port: port, pending: make(chan net.Conn, backlog), closed: make(chan struct{})}
	if err := claim(s, &s.listeners, "tcp", port, l); err != nil {
		return nil, err
	}
	if s.own(l) != nil {
		return nil, net.ErrClosed
	}
	return l, nil
}

func (l *listener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: l.port} }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.pending:
		return c, nil
	case <-l.closed:
		return nil, &net.OpError{Op: "accept", Net: "tcp", Addr: l.Addr(), Err: net.ErrClosed}
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	release(l.stack, &l.stack.listeners, l.port, l)
	l.stack.disown(l)
	l.drain()
	return nil
}

func (l *listener) drain() {
	for {
		select {
		case c := <-l.pending:
			_ = c.Close()
		default:
			return
		}
	}
}

// conn is a TCP connection that is closed with its stack.
type conn struct {
	*net.TCPConn
	stack *Stack
}

func (c *conn) Close() error {
	c.stack.disown(c)
	return c.TCPConn.Close()
}

// deliver hands socket to the listener on port. If there is none, it closes the
// socket. The real engine's proxy also accepts first and closes afterwards.
func (s *Stack) deliver(socket *net.TCPConn, port int) {
	c := &conn{socket, s}
	if s.own(c) != nil {
		return
	}
	l := listenerOn(s, &s.listeners, port)
	if l == nil {
		_ = c.Close()
		return
	}
	select {
	case l.pending <- c:
	default:
		_ = c.Close()
	}
	select {
	case <-l.closed: // it closed meanwhile, and may have drained already
		l.drain()
	default:
	}
}

func (s *Stack) publishTCP(host netip.AddrPort, port int) (uint16, error) {
	l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(host))
	if err != nil {
		return 0, err
	}
	if err := s.own(l); err != nil {
		return 0, err
	}
	go accept.Each(l, func(socket *net.TCPConn) { s.deliver(socket, port) })
	return l.Addr().(*net.TCPAddr).AddrPort().Port(), nil
}

// dialTCP makes a real pair of sockets, so that buffering, deadlines and
// half-closing are those of TCP.
func (s *Stack) dialTCP(ctx context.Context, to *Stack, port int) (net.Conn, error) {
	if listenerOn(to, &to.listeners, port) == nil {
		return nil, syscall.ECONNREFUSED
	}
	l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(localhost, 0)))
	if err != nil {
		return nil, err
	}
	defer l.Close()
	near, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, l.Addr().(*net.TCPAddr).AddrPort())
	if err != nil {
		return nil, err
	}
	c := &conn{near, s}
	if err := s.own(c); err != nil {
		return nil, err
	}
	for {
		far, err := l.AcceptTCP()
		if err != nil {
			_ = c.Close()
			return nil, err
		}
		if far.RemoteAddr().String() == near.LocalAddr().String() {
			to.deliver(far, port)
			return c, nil
		}
		_ = far.Close() // another process connected to the temporary port first
	}
}
