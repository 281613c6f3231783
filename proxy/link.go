package proxy

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// link is a pair of connections: one from a client, and the one that the proxy
// dialled to the target for it.
type link struct {
	ctx    context.Context // ends with the link
	cancel context.CancelFunc
	client *net.TCPConn

	mu     sync.Mutex
	server *net.TCPConn       // nil until dialled
	ended  func(*net.TCPConn) // cut or reset; nil until the link has ended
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
	if !l.setServer(server) {
		return nil
	}
	var upstream sync.WaitGroup
	upstream.Go((&flow{link: l, from: l.client, to: server, faults: &current[0]}).run)
	(&flow{link: l, from: server, to: l.client, faults: &current[1]}).run()
	upstream.Wait()
	l.end(cut)
	return nil
}

func (l *link) setServer(server *net.TCPConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended != nil {
		l.ended(server)
		return false
	}
	l.server = server
	return true
}

// end closes both connections with how, which is cut or reset. Later calls do
// nothing.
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

// cut closes conn so that the peer reads EOF. It sends FIN first, because
// closing a socket that has unread bytes sends only a reset.
func cut(conn *net.TCPConn) {
	_ = conn.CloseWrite() // fails if the peer has gone
	conn.Close()
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // fails if the peer has gone
	conn.Close()
}
