package proxy

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// link is one client's connection and the one made for it to the target.
type link struct {
	ctx    context.Context // ends with the link
	cancel context.CancelFunc
	client *net.TCPConn

	mu     sync.Mutex
	server *net.TCPConn       // nil until dialled
	ended  func(*net.TCPConn) // how it ended, once it has
}

func newLink(client *net.TCPConn) *link {
	ctx, cancel := context.WithCancel(context.Background())
	return &link{ctx: ctx, cancel: cancel, client: client}
}

// run relays until both directions are over. It fails only if the target cannot
// be reached.
func (l *link) run(target string, current *[2]atomic.Pointer[faults]) error {
	conn, err := new(net.Dialer).DialContext(l.ctx, "tcp", target)
	if err != nil {
		if l.ctx.Err() != nil {
			return nil
		}
		l.end(reset)
		return err
	}
	server := conn.(*net.TCPConn)
	if !l.attach(server) {
		return nil
	}
	var upstream sync.WaitGroup
	upstream.Go((&flow{link: l, from: l.client, to: server, faults: &current[0]}).run)
	(&flow{link: l, from: server, to: l.client, faults: &current[1]}).run()
	upstream.Wait()
	l.end(cut)
	return nil
}

func (l *link) attach(server *net.TCPConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended != nil {
		l.ended(server)
		return false
	}
	l.server = server
	return true
}

// end closes both connections in the given way. The first call decides.
func (l *link) end(how func(*net.TCPConn)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended != nil {
		return
	}
	l.ended = how
	l.cancel()
	how(l.client)
	if l.server != nil {
		how(l.server)
	}
}

// cut sends FIN first, because closing with unread bytes sends only a reset.
func cut(conn *net.TCPConn) {
	_ = conn.CloseWrite() // fails if the peer has gone
	conn.Close()
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // fails if the peer has gone
	conn.Close()
}
