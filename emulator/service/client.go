package service

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
)

// InProcessNetwork is the network in the addresses of a connection from
// [Runtime.DialContext].
const InProcessNetwork = "in-process"

// HTTPClient returns a client that sends every request to this emulator, with
// no socket, whatever the URL's host and whether it is http or https. So an SDK
// can keep its default address. Streams, upgrades and dropped connections work
// as they do over [Runtime.Listen].
//
// Its Transport is an [*http.Transport]. [Runtime.Close] ends the connections
// and their goroutines, and later requests fail with [ErrEnded].
func (rt *Runtime) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: rt.DialContext, DialTLSContext: rt.DialContext}}
}

// DialContext opens an in-memory connection to the emulator, for an SDK that
// takes a dial function. It ignores the network and the address. The connection
// speaks plain HTTP/1.1, and has a CloseWrite method.
func (rt *Runtime) DialContext(ctx context.Context, _, _ string) (net.Conn, error) {
	listener := &rt.inProcess
	listener.started.Do(func() {
		listener.conns, listener.closed = make(chan net.Conn), make(chan struct{})
		_ = rt.serve(listener) // if it fails, it closes the listener
	})
	client, server := newMemoryConns()
	select {
	case listener.conns <- server:
		if !rt.work.closed() {
			return client, nil
		}
		// Close may have missed a connection that was accepted this late.
		client.Close()
	case <-listener.closed:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("dialling the %s emulator: %w: %s", rt.def.Name, ErrEnded, reasonClosed)
}

// memoryListener accepts the connections of DialContext. The first dial starts it.
type memoryListener struct {
	started, stopped sync.Once
	conns            chan net.Conn
	closed           chan struct{}
}

func (l *memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Close() error {
	l.stopped.Do(func() { close(l.closed) })
	return nil
}

func (*memoryListener) Addr() net.Addr { return memoryAddr{} }

type memoryAddr struct{}

func (memoryAddr) Network() string { return InProcessNetwork }
func (memoryAddr) String() string  { return InProcessNetwork }
