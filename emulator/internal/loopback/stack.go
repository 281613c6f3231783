// Package loopback gives a running container ports of its own, and publishes
// them on the host's loopback interface.
package loopback

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
)

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Stack is one container's ports. The zero value is ready for use.
type Stack struct {
	mu        sync.Mutex
	closed    bool
	listeners map[int]*listener
	packets   map[int]*packetConn
	owned     map[io.Closer]struct{}
}

// own registers c to be closed with the stack. If the stack is closed already,
// it closes c and fails.
func (s *Stack) own(c io.Closer) error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		_ = c.Close()
		return net.ErrClosed
	}
	defer s.mu.Unlock()
	if s.owned == nil {
		s.owned = map[io.Closer]struct{}{}
	}
	s.owned[c] = struct{}{}
	return nil
}

func (s *Stack) disown(c io.Closer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.owned, c)
}

// Close frees the published ports and ends every listener and connection.
func (s *Stack) Close() {
	s.mu.Lock()
	owned := s.owned
	s.closed, s.owned = true, nil
	s.mu.Unlock()
	for c := range owned {
		_ = c.Close()
	}
}

// claim registers value as the listener on a port, and fails if the port is in
// use.
func claim[T any](s *Stack, ports *map[int]*T, network string, port int, value *T) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case port < 1 || port > 65535:
		return &net.OpError{Op: "listen", Net: network, Err: errors.New("the port must be from 1 to 65535")}
	case (*ports)[port] != nil:
		return &net.OpError{Op: "listen", Net: network, Addr: &net.TCPAddr{Port: port}, Err: syscall.EADDRINUSE}
	case *ports == nil:
		*ports = map[int]*T{}
	}
	(*ports)[port] = value
	return nil
}

// release frees a port if value still has it.
func release[T any](s *Stack, ports *map[int]*T, port int, value *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if (*ports)[port] == value {
		delete(*ports, port)
	}
}

func listenerOn[T any](s *Stack, ports *map[int]*T, port int) *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return (*ports)[port]
}

// Listening returns the TCP ports that have a listener, in order.
func (s *Stack) Listening() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.listeners))
}

// Publish forwards a loopback address of the host to port, and returns the
// host's port. The network is "tcp" or "udp".
func (s *Stack) Publish(network string, host netip.AddrPort, port int) (uint16, error) {
	if network == "udp" {
		return s.publishUDP(host, port)
	}
	return s.publishTCP(host, port)
}

// Dial connects to a port of another stack, or of this one.
func (s *Stack) Dial(ctx context.Context, network string, to *Stack, port int) (net.Conn, error) {
	if network == "udp" {
		return s.dialUDP(to, port)
	}
	return s.dialTCP(ctx, to, port)
}
