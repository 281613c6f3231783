// Package accept accepts TCP connections and relays them. It retries Accept when
// the process runs out of file descriptors.
package accept

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// Each calls handle for each connection of a TCP listener, until the listener is closed.
func Each(listener net.Listener, handle func(*net.TCPConn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			handle(conn.(*net.TCPConn))
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, for now
			time.Sleep(5 * time.Millisecond)
		}
	}
}

// Serve calls handle in a new goroutine for each connection of a TCP listener. stop closes the
// listener, ends the calls' context, and waits for them to return. It may be repeated.
func Serve(listener net.Listener, handle func(context.Context, *net.TCPConn)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		Each(listener, func(conn *net.TCPConn) { running.Go(func() { handle(ctx, conn) }) })
	})
	return func() {
		_ = listener.Close() // this fails only if it is closed already
		cancel()
		running.Wait()
	}
}
