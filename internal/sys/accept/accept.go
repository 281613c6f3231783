// Package accept accepts TCP connections and relays them. It retries Accept when
// the process runs out of file descriptors.
package accept

import (
	"errors"
	"net"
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
