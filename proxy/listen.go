package proxy

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/accept"
)

// ownSocketLimit bounds a wait on the proxy's own port.
const ownSocketLimit = 10 * time.Second

// Refuse makes new dials fail with "connection refused", until [Proxy.Heal].
// The present connections live on, so an outage is Refuse and then [Proxy.Reset].
func (p *Proxy) Refuse(ctx context.Context) error {
	return p.control(ctx, func() (err error) {
		if p.listener == nil {
			return nil
		}
		// Only a port with no listener refuses. A connection left open on it
		// keeps the system from giving the port to someone else meanwhile.
		if p.anchor, err = p.dialSelf(ctx); err != nil {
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
	// A child process that is being started holds a copy of the old listener
	// until it has executed.
	err := async.Timebox(ctx, func(context.Context) error {
		listener, err := net.Listen("tcp4", p.Addr())
		if err == nil {
			p.serve(listener)
		}
		return err
	}, async.Options{Timeout: ownSocketLimit, Interval: time.Millisecond, Backoff: 2})
	if err != nil {
		return fmt.Errorf("proxy: listening again: %w", err)
	}
	p.dropAnchor()
	return nil
}

func (p *Proxy) serve(listener net.Listener) {
	p.listener = listener
	p.accepting.Go(func() { accept.Each(listener, p.admit) })
}

func (p *Proxy) stopListening() {
	if p.listener != nil {
		p.listener.Close()
		p.accepting.Wait()
		p.listener = nil
	}
}

func (p *Proxy) dropAnchor() {
	if p.anchor != nil {
		p.anchor.close()
		p.anchor = nil
	}
}

func (p *Proxy) admit(client *net.TCPConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.marker != nil && p.marker.from == client.RemoteAddr().String() {
		select {
		case p.marker.accepted <- client:
		case <-p.marker.abandoned:
			client.Close()
		}
		p.marker = nil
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

// afterBacklog runs change once every connection dialled so far is a link.
// A dial returns before it is accepted, and would otherwise escape the change.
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

// marker tells the accepting goroutine which connection is the proxy's own.
type marker struct {
	from      string
	accepted  chan<- *net.TCPConn
	abandoned <-chan struct{}
}

// loop is both ends of a connection from the proxy to itself.
type loop struct{ dialled, accepted *net.TCPConn }

func (l *loop) close() {
	reset(l.dialled)
	reset(l.accepted)
}

// dialSelf returns once its connection has been accepted. The queue is first
// in, first out, so all earlier connections have been accepted too.
func (p *Proxy) dialSelf(ctx context.Context) (*loop, error) {
	ctx, cancel := context.WithTimeout(ctx, ownSocketLimit)
	defer cancel()

	// The lock keeps admit from seeing the connection before its marker.
	p.mu.Lock()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp4", p.Addr())
	if err != nil {
		p.mu.Unlock()
		return nil, fmt.Errorf("proxy: reaching its own port: %w", err)
	}
	accepted := make(chan *net.TCPConn)
	p.marker = &marker{from: conn.LocalAddr().String(), accepted: accepted, abandoned: ctx.Done()}
	p.mu.Unlock()

	select {
	case other := <-accepted:
		return &loop{conn.(*net.TCPConn), other}, nil
	case <-ctx.Done():
		conn.Close()
		return nil, fmt.Errorf("proxy: accepting the connections that are waiting: %w", context.Cause(ctx))
	}
}
