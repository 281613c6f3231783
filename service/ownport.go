package service

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/sys/accept"
	"github.com/zukhruf-testing/zukhruf/internal/sys/freeport"
)

// recentPorts keeps the ports of the latest tests reserved, so that this process does not
// listen on them again. It is bounded, because the system has few ports to choose from.
var recentPorts struct {
	sync.Mutex
	release [1024]func()
	oldest  int
}

// relayOnOwnPort moves h to a loopback port of the test's own, which relays to the server
// until h's cleanup.
//
// Later tests get the server's port. A password cannot keep this test's leaked clients from
// them, because each test may remove or change its server's password.
func relayOnOwnPort(t testing.TB, h *Handle) {
	t.Helper()
	listener, release, err := freeport.Listen()
	if err != nil {
		t.Fatal(err)
	}
	keepReserved(release)
	server, cleanup := h.Addr(), h.cleanup
	stop := accept.Serve(listener, func(ctx context.Context, client *net.TCPConn) { accept.Relay(ctx, client, server, nil) })
	t.Cleanup(stop) // it runs before the lease's cleanup, which frees the server's port
	h.setAddr(listener.Addr().String())
	h.cleanup = func(ctx context.Context) error {
		stop()
		return cleanup(ctx)
	}
}

// keepReserved adds a port to recentPorts, and releases the oldest one if that is full.
func keepReserved(release func()) {
	r := &recentPorts
	r.Lock()
	defer r.Unlock()
	if r.release[r.oldest] != nil {
		r.release[r.oldest]()
	}
	r.release[r.oldest], r.oldest = release, (r.oldest+1)%len(r.release)
}
