package service

import (
	"bytes"
	"context"
	"math"
	"net"
	"net/http"
	"sync"
)

// clientConn is a connection that [Runtime.Listen] accepted. It counts the
// bytes that it reads, to detect HTTP pipelining: a client that sends a second
// request before the first reply has ended. Such a request is never served.
// Without this, net/http would queue it behind a long wait, and carry it out
// much later.
type clientConn struct {
	streamConn
	release func()

	mu     sync.Mutex
	counts readCounts
}

// readCounts counts what has been read since the last reply ended.
type readCounts struct {
	newlines      int    // consecutive ones; two end the headers
	read          int64  // bytes after the headers
	significant   int64  // the same, less trailing line ends, which a client may send after a body
	body          int64  // the body's size on the wire, once the request has reached ServeHTTP
	cancelRequest func() // cancels the request's context
}

func (t *readCounts) headersRead() bool { return t.newlines == 2 }

func (t *readCounts) pastRequest() bool { return t.significant > t.body }

func (c *clientConn) Read(p []byte) (int, error) {
	n, err := c.streamConn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	t, data := &c.counts, p[:n]
	for ; len(data) > 0 && !t.headersRead(); data = data[1:] {
		if data[0] == '\n' {
			t.newlines++
		} else if data[0] != '\r' {
			t.newlines = 0
		}
	}
	if text := bytes.TrimRight(data, "\r\n"); len(text) > 0 {
		t.significant = t.read + int64(len(text))
	}
	t.read += int64(len(data))
	if t.cancelRequest != nil && t.pastRequest() {
		t.cancelRequest()
	}
	return n, err
}

func (c *clientConn) Close() error {
	c.release()
	return c.streamConn.Close()
}

type clientConnKey struct{}

// trackPipelining lets calls find their [clientConn], and resets its counts between
// requests. Every connection of the server must be a clientConn.
func trackPipelining(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, clientConnKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if c := conn.(*clientConn); state == http.StateIdle {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.counts = readCounts{}
		}
	}
}

// withReadCounts calls use with the connection's counts, under its lock. It does
// nothing for a request that did not come through [Runtime.Listen].
func (c *Call) withReadCounts(use func(*readCounts)) {
	if c.conn != nil {
		c.conn.mu.Lock()
		defer c.conn.mu.Unlock()
		use(&c.conn.counts)
	}
}

// beginRequest notes the size of the request's body. It reports false for a
// pipelined request, whose headers were read before the last reply ended.
func (c *Call) beginRequest() bool {
	r, inTurn := c.Request, true
	c.conn, _ = r.Context().Value(clientConnKey{}).(*clientConn)
	c.withReadCounts(func(t *readCounts) {
		inTurn, t.body = t.headersRead(), r.ContentLength
		// There is no limit after an upgrade, since a stream follows. The size of a
		// chunked body is unknown until endBody.
		if r.ContentLength < 0 || c.upgrades() {
			t.body = math.MaxInt64
		}
	})
	return inTurn
}

func (c *Call) upgrades() bool { return headerValue(c.Request.Header, "Upgrade") != "" }

func (c *Call) endBody() {
	if c.Request.ContentLength < 0 && !c.upgrades() {
		c.withReadCounts(func(t *readCounts) { t.body = t.read })
	}
}

// pipelined reports whether more than this request has been read.
func (c *Call) pipelined() (overrun bool) {
	c.withReadCounts(func(t *readCounts) { overrun = t.pastRequest() })
	return overrun
}

// onPipelined calls cut, perhaps repeatedly, once more than this request has been read.
func (c *Call) onPipelined(cut func()) {
	c.withReadCounts(func(t *readCounts) {
		if t.cancelRequest = cut; t.pastRequest() {
			cut()
		}
	})
}
