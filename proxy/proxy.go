// Package proxy puts a stable loopback address in front of a TCP server, and
// lets a test break the connections that pass through it.
//
// Only the proxy's clients are affected, so one test can have an outage while
// others use the same server. A control, such as [Proxy.Cut] or [Proxy.Delay],
// has taken effect when it returns: it covers every connection dialled before
// it, and every byte written after it.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/sys/hostport"
)

var errCleanedUp = errors.New("proxy: already cleaned up")

// Proxy relays TCP connections to a target. Any goroutine may call its methods.
type Proxy struct {
	// Host and Port are where clients connect. They never change.
	Host string
	Port int

	controlLock chan struct{} // a lock that a context can interrupt; it guards the next three fields
	listener    net.Listener  // nil while refusing
	reservation *selfConn     // keeps the port reserved while refusing
	closed      bool

	accepting sync.WaitGroup

	faults  [2]atomic.Pointer[faults] // upstream, downstream
	running sync.WaitGroup

	mu       sync.Mutex
	target   string
	links    map[*link]struct{}
	expected *expectedConn // the connection from dialSelf that has not been accepted yet
	dialErr  error         // the latest failure to reach the target
}

// Start relays connections from a free port of 127.0.0.1 to target, a
// "host:port", until the test ends. The target need not be up: while it cannot
// be reached, clients are reset.
func Start(t testing.TB, target string) *Proxy {
	t.Helper()
	if err := checkTarget(target); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("proxy: %v", err)
	}
	p := &Proxy{
		Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port,
		controlLock: make(chan struct{}, 1), target: target, links: map[*link]struct{}{},
	}
	for i := range p.faults {
		p.faults[i].Store(&faults{replaced: make(chan struct{})})
	}
	p.serve(listener)
	acquire.Cleanup(t, "the proxy at "+p.Addr(), func(ctx context.Context) error {
		err := p.Cleanup(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		if t.Failed() && p.dialErr != nil {
			t.Logf("the proxy at %s could not reach its target: %v", p.Addr(), p.dialErr)
		}
		return err
	})
	return p
}

func checkTarget(target string) error {
	if host, _, err := hostport.Split(target); err != nil || host == "" {
		return fmt.Errorf("proxy: the target is %q, want a host and port such as 127.0.0.1:5432", target)
	}
	return nil
}

// Addr returns the "host:port" that clients dial.
func (p *Proxy) Addr() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.Port)) }

// Cut closes the present connections in an orderly way: both ends read EOF.
// New connections work.
func (p *Proxy) Cut(ctx context.Context) error {
	return p.afterBacklog(ctx, func() { p.endLinks(cut) })
}

// Reset aborts the present connections: both ends get "connection reset".
// New connections work.
func (p *Proxy) Reset(ctx context.Context) error {
	return p.afterBacklog(ctx, func() { p.endLinks(reset) })
}

// Retarget sends new connections to target. The present ones stay where they are.
func (p *Proxy) Retarget(ctx context.Context, target string) error {
	if err := checkTarget(target); err != nil {
		return err
	}
	if target == p.Addr() || target == net.JoinHostPort("localhost", strconv.Itoa(p.Port)) {
		return fmt.Errorf("proxy: the target %s is the proxy itself", target)
	}
	return p.afterBacklog(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.target = target
	})
}

// Heal removes every fault: the proxy accepts again, and bytes that were held
// back arrive at once. It keeps the present target.
func (p *Proxy) Heal(ctx context.Context) error {
	return p.control(ctx, func() error {
		p.editFaults(Both, func(f *faults) { *f = faults{} })
		return p.listenAgain(ctx)
	})
}

// Cleanup closes the proxy and all its connections.
func (p *Proxy) Cleanup(context.Context) error {
	// Nothing here waits for a peer, so the context is ignored.
	p.controlLock <- struct{}{}
	defer func() { <-p.controlLock }()
	p.closed = true
	p.stopListening()
	p.releaseReservation()
	p.endLinks(cut)
	p.running.Wait()
	return nil
}

// control runs change, after any other control has finished. It fails if ctx
// ends first or the proxy is closed.
func (p *Proxy) control(ctx context.Context, change func() error) error {
	select {
	case p.controlLock <- struct{}{}:
		defer func() { <-p.controlLock }()
	case <-ctx.Done():
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("proxy: %w", context.Cause(ctx))
	case p.closed:
		return errCleanedUp
	}
	return change()
}

func (p *Proxy) endLinks(how func(*net.TCPConn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.end(how)
	}
}
