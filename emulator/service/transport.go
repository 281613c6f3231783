package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Limits bound what a client can make an emulator hold. They are the
// emulator's own, and say nothing about the vendor's. Zero means the default.
type Limits struct {
	MaxBodyBytes   int64         // 8 MiB; more is a 413
	MaxUploadBytes int64         // 512 MiB, for files and snapshots
	BodyTimeout    time.Duration // 30 s to send a body; longer is a 408

	// These hold on the listeners of [Runtime.Listen].
	MaxHeaderBytes int           // 64 KiB; more is a 431
	HeaderTimeout  time.Duration // 30 s to send the headers
	IdleTimeout    time.Duration // 2 min, longer than Go's clients keep a connection
	MaxConnections int           // 4,096 on each listener; one more is closed unanswered
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.MaxBodyBytes, l.MaxUploadBytes) < 0 || min(l.MaxHeaderBytes, l.MaxConnections) < 0 || min(l.BodyTimeout, l.HeaderTimeout, l.IdleTimeout) < 0 {
		return l, errors.New("a limit must not be negative")
	}
	return Limits{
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
func (rt *Runtime) Listen(network, address string) (net.Addr, error) {
	listener, err := listen(network, address)
	if err != nil {
		return nil, fmt.Errorf("serving the %s emulator: %w", rt.def.Name, err)
	}
	limits := rt.options.Limits
	server := &http.Server{
		Handler:           rt,
		MaxHeaderBytes:    limits.MaxHeaderBytes,
		ReadHeaderTimeout: limits.HeaderTimeout,
		IdleTimeout:       limits.IdleTimeout,
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.work.closed() || !rt.work.begin() {
		listener.Close()
		return nil, fmt.Errorf("%w: %s", ErrEnded, reasonClosed)
	}
	rt.servers = append(rt.servers, server)
	go func() {
		defer rt.work.end()
		// Serve rides out temporary errors, and closes the listener as it returns.
		_ = server.Serve(&boundedListener{Listener: listener, limit: int64(limits.MaxConnections)})
	}()
	return listener.Addr(), nil
}

func listen(network, address string) (net.Listener, error) {
	switch network {
	case "tcp":
		return net.Listen(network, cmp.Or(address, "127.0.0.1:0"))
	case "unix":
		if !filepath.IsAbs(address) || len(address) > maxSocketPath {
			return nil, fmt.Errorf("the socket path %q must be absolute and at most %d bytes long", address, maxSocketPath)
		}
		if _, err := os.Lstat(address); err == nil {
			return nil, fmt.Errorf("the socket path %s: %w, and is left alone", address, os.ErrExist)
		}
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		if err := os.Chmod(address, 0o600); err != nil {
			listener.Close()
			return nil, err
		}
		return listener, nil
	}
	return nil, fmt.Errorf("unknown network %q: use tcp or unix", network)
}

// boundedListener turns away connections past its limit, where making them wait
// would look like a hang.
type boundedListener struct {
	net.Listener
	limit int64
	open  atomic.Int64
}

type streamConn interface {
	net.Conn
	CloseWrite() error
}

type countedConn struct {
	streamConn
	release func()
}

func (l *boundedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < l.limit {
			l.open.Add(1)
			return &countedConn{conn.(streamConn), sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		conn.Close()
	}
}

func (c *countedConn) Close() error {
	c.release()
	return c.streamConn.Close()
}

// readBody reads the whole body, so that no handler acts on part of one.
func (c *Call) readBody() error {
	r := c.Request
	if r.Body == nil || r.Body == http.NoBody {
		return nil
	}
	limits := &c.rt.options.Limits
	limit := limits.MaxBodyBytes
	if c.route != nil && c.route.Upload {
		limit = limits.MaxUploadBytes
	}
	var body bytes.Buffer
	var err error
	if r.ContentLength <= limit {
		// A declared length is only a claim, so it reserves little.
		body.Grow(int(min(max(r.ContentLength, 0), 1<<20)) + bytes.MinRead)
		if c.overConnection() {
			control := http.NewResponseController(c.w)
			_ = control.SetReadDeadline(time.Now().Add(limits.BodyTimeout)) // a wrapped writer may have none
			defer func() {
				if err == nil {
					_ = control.SetReadDeadline(time.Time{})
				}
			}()
		}
		_, err = body.ReadFrom(io.LimitReader(r.Body, min(limit, 1<<62)+1))
	}
	status, cause := http.StatusBadRequest, err
	switch {
	case r.ContentLength > limit || int64(body.Len()) > limit:
		status, cause = http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over the limit of %d bytes", limit)
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		status, cause = http.StatusRequestTimeout, fmt.Errorf("the body did not arrive within %v", limits.BodyTimeout)
	case err == nil:
		c.Body = body.Bytes()
		return nil
	}
	c.Header().Set("Connection", "close")
	return Errorf(status, "Mockingbird transport rejected request (%d): %w", status, cause)
}

func (c *Call) overConnection() bool {
	return c.Request.Context().Value(http.LocalAddrContextKey) != nil
}
