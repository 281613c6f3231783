package httpserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// activity tracks a server's running handlers and open connections. That
// includes hijacked connections, which net/http stops tracking.
type activity struct {
	mu       sync.Mutex
	closed   bool
	conns    map[net.Conn]struct{}
	requests map[*http.Request]requestLine
	idle     chan struct{} // made by the first waiter, closed by the last handler
}

// requestLine names a request in an error. It is copied before the handler
// runs, because a handler may edit its request.
type requestLine struct{ method, target string }

func newActivity() *activity {
	return &activity{conns: map[net.Conn]struct{}{}, requests: map[*http.Request]requestLine{}}
}

func (a *activity) connState(conn net.Conn, state http.ConnState) {
	if state != http.StateNew && state != http.StateClosed {
		return
	}
	// Keep the TCP connection. Closing the TLS one sends an alert, which can block
	// if the peer does not read.
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case state == http.StateClosed:
		delete(a.conns, conn)
	case a.closed:
		conn.Close()
	default:
		a.conns[conn] = struct{}{}
	}
}

func (a *activity) closeConnections() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	for conn := range a.conns {
		conn.Close()
	}
	clear(a.conns)
}

func (a *activity) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !a.enter(r) {
			panic(http.ErrAbortHandler)
		}
		defer a.leave(r)
		next.ServeHTTP(w, r)
	})
}

// enter refuses a request that was read just before its connection closed, so
// that no handler starts after cleanup.
func (a *activity) enter(r *http.Request) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.requests[r] = requestLine{r.Method, r.RequestURI}
	}
	return !a.closed
}

func (a *activity) leave(r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.requests, r)
	if len(a.requests) == 0 && a.idle != nil {
		close(a.idle)
	}
}

// wait returns when no handler runs. Call it after closeConnections.
func (a *activity) wait(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.requests) == 0 {
		return nil
	}
	if a.idle == nil {
		a.idle = make(chan struct{})
	}
	idle := a.idle
	a.mu.Unlock()
	select {
	case <-idle:
	case <-ctx.Done():
	}
	a.mu.Lock()

	var stuck []string
	for _, line := range a.requests {
		stuck = append(stuck, line.method+" "+line.target)
	}
	if stuck == nil {
		return nil
	}
	slices.Sort(stuck)
	return fmt.Errorf("handlers are still running, though their connections are closed and their contexts cancelled (%w):\n\t%s",
		context.Cause(ctx), strings.Join(stuck, "\n\t"))
}
