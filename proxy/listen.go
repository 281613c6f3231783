package proxy

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/sys/accept"
)

// ownPortTimeout limits how long it may take to dial or reopen the proxy's own
// port.
const ownPortTimeout = 10 * time.Second

// Refuse makes new dials fail with "connection refused", until [Proxy.Heal].
// Open connections keep working. For a full outage, call Refuse and then
// [Proxy.Reset].
func (p *Proxy) Refuse(ctx context.Context) error {
	return p.control(ctx, func() (err error) {
		if p.listener == nil {
			return nil
		}
		// A port refuses connections only if it has no listener. Keep one connection to
		// it open, so that the system does not give the port to another program
		// meanwhile.
		if p.reservation, err = p.dialSelf(ctx); err != nil {
			return err
		}
		p.stopListening()
		return nil
	})
}

func (p *Proxy) listenAgain(ctx context.Context) error {
	if p.listener != nil {
		return nil
	}
	// Retry, because a child process that was just forked holds a copy of the old
	// listener until it calls exec.
	err := async.Timebox(ctx, func(context.Context) error {
		listener, err := net.Listen("tcp4", p.Addr())
		if err == nil {
			p.serve(listener)
		}
		return err
	}, async.Options{Timeout: ownPortTimeout, Interval: time.Millisecond, Backoff: 2})
	if err != nil {
		return fmt.Errorf("proxy: listening again: %w", err)
	}
	p.releaseReservation()
	return nil
}

func (p *Proxy) serve(listener net.Listener) {
	p.listener = listener
	p.accepting.Go(func() { accept.Each(listener, p.handleClient) })
}

func (p *Proxy) stopListening() {
	if p.listener != nil {
		p.listener.Close()
		p.accepting.Wait()
		p.listener = nil
	}
}

func (p *Proxy) releaseReservation() {
	if p.reservation != nil {
		p.reservation.close()
		p.reservation = nil
	}
}

func (p *Proxy) handleClient(client *net.TCPConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expected != nil && p.expected.from == client.RemoteAddr().String() {
		select {
		case p.expected.accepted <- client:
		case <-p.expected.abandoned:
			client.Close()
		}
		p.expected = nil
		return
	}
	l, target := newLink(client), p.target
	p.links[l] = struct{}{}
	p.running.Go(func() {
		err := l.run(target, &p.faults)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
		if err != nil {
			p.dialErr = err
		}
	})
}

// afterBacklog runs change after the proxy has accepted every connection that
// was dialled so far. A client's dial returns before the proxy accepts it, so
// the change could otherwise miss that connection.
func (p *Proxy) afterBacklog(ctx context.Context, change func()) error {
	return p.control(ctx, func() error {
		if p.listener != nil {
			own, err := p.dialSelf(ctx)
			if err != nil {
				return err
			}
			own.close()
		}
		change()
		return nil
	})
}

// expectedConn tells the accepting goroutine which connection is the proxy's own.
type expectedConn struct {
	from      string
	accepted  chan<- *net.TCPConn
	abandoned <-chan struct{}
}

// selfConn is both ends of a connection that the proxy made to itself.
type selfConn struct{ dialled, accepted *net.TCPConn }

func (l *selfConn) close() {
	reset(l.dialled)
	reset(l.accepted)
}

// dialSelf connects to the proxy's own port, and returns once that connection
// has been accepted. The kernel's accept queue is first in, first out, so all
// earlier connections have been accepted too.
func (p *Proxy) dialSelf(ctx context.Context) (*selfConn, error) {
	ctx, cancel := context.WithTimeout(ctx, ownPortTimeout)
	defer cancel()

	// Hold the lock, so that the accepting goroutine cannot see the connection
	// before p.expected is set.
	p.mu.Lock()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp4", p.Addr())
	if err != nil {
		p.mu.Unlock()
		return nil, fmt.Errorf("proxy: reaching its own port: %w", err)
	}
	accepted := make(chan *net.TCPConn)
	p.expected = &expectedConn{from: conn.LocalAddr().String(), accepted: accepted, abandoned: ctx.Done()}
	p.mu.Unlock()

	select {
	case other := <-accepted:
		return &selfConn{conn.(*net.TCPConn), other}, nil
	case <-ctx.Done():
		conn.Close()
		return nil, fmt.Errorf("proxy: accepting the connections that are waiting: %w", context.Cause(ctx))
	}
}
