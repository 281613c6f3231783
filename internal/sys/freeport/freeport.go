// Package freeport chooses loopback ports for programs that must be told which one to use.
// Another process can take a port before the program does, so callers must be ready to retry.
package freeport

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
)

// Host is the address that the ports are free on.
const Host = "127.0.0.1"

var reserved sync.Map // of uint16

// Reserve returns a TCP port that is free now. This process does not choose it again until
// release is called.
func Reserve() (port uint16, release func(), err error) {
	listener, release, err := Listen()
	if err != nil {
		return 0, nil, err
	}
	defer listener.Close()
	return portOf(listener), release, nil
}

// Listen is [Reserve] for a caller that listens on the port itself.
func Listen() (_ net.Listener, release func(), _ error) {
	for {
		listener, err := net.Listen("tcp", Addr(0))
		if err != nil {
			return nil, nil, fmt.Errorf("finding a free port: %w", err)
		}
		port := portOf(listener)
		if _, taken := reserved.LoadOrStore(port, true); !taken {
			return listener, sync.OnceFunc(func() { reserved.Delete(port) }), nil
		}
		defer listener.Close() // held until the end, so that the next round gets another port
	}
}

func portOf(listener net.Listener) uint16 { return uint16(listener.Addr().(*net.TCPAddr).Port) }

// Taken reports whether a listener could not be opened on the port now.
func Taken(port uint16) bool {
	listener, err := net.Listen("tcp", Addr(port))
	if err == nil {
		listener.Close()
	}
	return err != nil
}

// Addr returns a port's address, as host:port.
func Addr(port uint16) string { return netip.AddrPortFrom(netip.MustParseAddr(Host), port).String() }
