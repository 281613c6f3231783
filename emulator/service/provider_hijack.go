package service

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
)

// Conn is a hijacked connection. Its reads begin with the bytes that came in
// with the request.
type Conn struct {
	net.Conn
	reader *bufio.Reader
}

// Read reads what the client has sent after its request.
func (c *Conn) Read(p []byte) (int, error) {
	if c.reader.Buffered() > 0 {
		return c.reader.Read(p)
	}
	return c.Conn.Read(p)
}

// CloseWrite ends the output and leaves the input open.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Hijack takes over the connection, and journals the request with this status,
// usually 101. The handler writes the status line and headers itself. The
// connection is closed when the handler returns or the instance ends.
//
// Call [Call.Context] again afterwards: the new context does not end when the
// client closes its side. Where the transport cannot hand over a connection,
// the error is a 501.
func (c *Call) Hijack(status int) (*Conn, error) {
	if c.dropped {
		return nil, ErrDrop
	}
	conn, buffered, err := http.NewResponseController(c.w).Hijack()
	if errors.Is(err, http.ErrNotSupported) {
		return nil, Errorf(http.StatusNotImplemented, "Mockingbird: this operation needs an HTTP/1.1 connection to upgrade")
	} else if err != nil {
		return nil, fmt.Errorf("taking over the connection: %w", err)
	}
	c.status, c.hijacked, c.ctx = status, true, nil
	c.recordRequest(status)
	c.onInstanceEnd(func() { conn.Close() })
	c.deferred = append(c.deferred, func() { conn.Close() })
	return &Conn{Conn: conn, reader: buffered.Reader}, nil
}
