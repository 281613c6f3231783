package service

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Limits bound what a client can make an emulator hold. They are the
// emulator's own, and say nothing about the vendor's. Zero means the default.
type Limits struct {
	// MaxMemoryBytes, 2 GiB by default, is for the records, checkpoints, snapshots and
	// request bodies of all namespaces together. Old checkpoints are dropped to stay
	// within it. A write that still does not fit is a 507.
	MaxMemoryBytes int64

	MaxBodyBytes   int64         // 8 MiB; more is a 413
	MaxUploadBytes int64         // 512 MiB, for files and snapshots
	BodyTimeout    time.Duration // 30 s to send a body; longer is a 408

	// These apply only to the connections of [Runtime.Listen] and [Runtime.DialContext].
	MaxHeaderBytes int           // 64 KiB; more is a 431
	HeaderTimeout  time.Duration // 30 s to send the headers
	IdleTimeout    time.Duration // 2 min, longer than Go's clients keep a connection
	MaxConnections int           // 4,096 on each listener; one more is closed unanswered
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.MaxMemoryBytes, l.MaxBodyBytes, l.MaxUploadBytes) < 0 || min(l.MaxHeaderBytes, l.MaxConnections) < 0 || min(l.BodyTimeout, l.HeaderTimeout, l.IdleTimeout) < 0 {
		return l, errors.New("a limit must not be negative")
	}
	return Limits{
		MaxMemoryBytes: cmp.Or(l.MaxMemoryBytes, 2<<30),
		MaxBodyBytes:   cmp.Or(l.MaxBodyBytes, 8<<20),
		MaxUploadBytes: cmp.Or(l.MaxUploadBytes, 512<<20),
		BodyTimeout:    cmp.Or(l.BodyTimeout, 30*time.Second),
		MaxHeaderBytes: cmp.Or(l.MaxHeaderBytes, 64<<10),
		HeaderTimeout:  cmp.Or(l.HeaderTimeout, 30*time.Second),
		IdleTimeout:    cmp.Or(l.IdleTimeout, 2*time.Minute),
		MaxConnections: cmp.Or(l.MaxConnections, 4096),
	}, nil
}

// maxSocketPath is the longest that every supported system takes.
const maxSocketPath = 103

// Listen serves the runtime until Close, and returns the bound address.
//
// For the network "tcp", an empty address is a free port on 127.0.0.1. For
// "unix", the address is an absolute path of at most 103 bytes at which nothing
// exists, not even a stale socket. The socket is private to the user, and
// Close removes it.
//
// A connection carries one request at a time. One that is sent before the last
// reply has ended is never served, and closes the connection.
func (rt *Runtime) Listen(network, address string) (net.Addr, error) {
	listener, err := listen(network, address)
	if err != nil {
		return nil, fmt.Errorf("serving the %s emulator: %w", rt.def.Name, err)
	}
	if err := rt.serve(listener); err != nil {
		return nil, err
	}
	return listener.Addr(), nil
}

// serve answers the listener's connections until Close. It closes the listener,
// also when it fails.
func (rt *Runtime) serve(listener net.Listener) error {
	limits := rt.options.Limits
	server := &http.Server{
		Handler:           rt,
		MaxHeaderBytes:    limits.MaxHeaderBytes,
		ReadHeaderTimeout: limits.HeaderTimeout,
		IdleTimeout:       limits.IdleTimeout,
	}
	trackPipelining(server)
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.work.closed() || !rt.work.begin() {
		listener.Close()
		return fmt.Errorf("%w: %s", ErrEnded, reasonClosed)
	}
	rt.servers = append(rt.servers, server)
	go func() {
		defer rt.work.end()
		// Serve retries after temporary errors, and closes the listener when it
		// returns.
		_ = server.Serve(&boundedListener{Listener: listener, limit: int64(limits.MaxConnections)})
	}()
	return nil
}

func listen(network, address string) (net.Listener, error) {
	switch network {
	case "tcp":
		return net.Listen(network, cmp.Or(address, "127.0.0.1:0"))
	case "unix":
		return listenUnix(address)
	}
	return nil, fmt.Errorf("unknown network %q: use tcp or unix", network)
}

// socketListener removes its socket on Close, unless something else has taken
// its path by then.
type socketListener struct {
	*net.UnixListener
	made os.FileInfo
}

func listenUnix(path string) (net.Listener, error) {
	if !filepath.IsAbs(path) || len(path) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %q must be absolute and at most %d bytes long", path, maxSocketPath)
	}
	if _, err := os.Lstat(path); err == nil {
		return nil, fmt.Errorf("the socket path %s: %w, and is left alone", path, os.ErrExist)
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, err
	}
	made, err := os.Lstat(path)
	if err := cmp.Or(err, os.Chmod(path, 0o600)); err != nil {
		listener.Close()
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return &socketListener{listener, made}, nil
}

func (l *socketListener) Close() (err error) {
	path := l.Addr().String()
	if now, statErr := os.Lstat(path); statErr == nil && os.SameFile(l.made, now) {
		err = os.Remove(path)
	}
	return errors.Join(err, l.UnixListener.Close())
}

// boundedListener closes new connections while limit are open. Making them wait
// would look like a hang to the client.
type boundedListener struct {
	net.Listener
	limit int64
	open  atomic.Int64
}

type streamConn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

func (l *boundedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < l.limit {
			l.open.Add(1)
			return &clientConn{streamConn: conn.(streamConn), release: sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		conn.Close()
	}
}
