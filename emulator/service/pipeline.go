package service

import (
	"bytes"
	"context"
	"math"
	"net"
	"net/http"
	"sync"
)

// clientConn is a connection of [Runtime.Listen]. It carries one request at a
// time, and counts what it reads to notice a client that sends another before
// the reply has ended. Left alone, net/http would queue that request behind a
// wait, and carry it out later.
type clientConn struct {
	streamConn
	release func()

	mu   sync.Mutex
	turn turn
}

// turn is what has been read since the last reply ended.
type turn struct {
	newlines int    // in a row; the second ends the head
	read     int64  // bytes after the head
	text     int64  // the same, without line ends at the end, which may follow a body
	body     int64  // the body's size on the wire, once a request has been admitted
	cut      func() // ends the request's context
}

func (t *turn) headRead() bool { return t.newlines == 2 }

func (t *turn) overrun() bool { return t.text > t.body }

func (c *clientConn) Read(p []byte) (int, error) {
	n, err := c.streamConn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	t, data := &c.turn, p[:n]
	for ; len(data) > 0 && !t.headRead(); data = data[1:] {
		if data[0] == '\n' {
			t.newlines++
		} else if data[0] != '\r' {
			t.newlines = 0
		}
	}
	if text := bytes.TrimRight(data, "\r\n"); len(text) > 0 {
		t.text = t.read + int64(len(text))
	}
	t.read += int64(len(data))
	if t.cut != nil && t.overrun() {
		t.cut()
	}
	return n, err
}

func (c *clientConn) Close() error {
	c.release()
	return c.streamConn.Close()
}

type clientConnKey struct{}

// trackTurns is for a server whose connections are all a [clientConn].
func trackTurns(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, clientConnKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if c := conn.(*clientConn); state == http.StateIdle {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.turn = turn{}
		}
	}
}

// withTurn does nothing for a request that came through another server.
func (c *Call) withTurn(use func(*turn)) {
	if c.conn != nil {
		c.conn.mu.Lock()
		defer c.conn.mu.Unlock()
		use(&c.conn.turn)
	}
}

// takeTurn reports false for a request that was read before the last reply ended.
func (c *Call) takeTurn() bool {
	r, inTurn := c.Request, true
	c.conn, _ = r.Context().Value(clientConnKey{}).(*clientConn)
	c.withTurn(func(t *turn) {
		inTurn, t.body = t.headRead(), r.ContentLength
		// What follows an upgrade is its stream. A chunked body's size is known at its end.
		if r.ContentLength < 0 || c.upgrades() {
			t.body = math.MaxInt64
		}
	})
	return inTurn
}

func (c *Call) upgrades() bool { return first(c.Request.Header, "Upgrade") != "" }

func (c *Call) endBody() {
	if c.Request.ContentLength < 0 && !c.upgrades() {
		c.withTurn(func(t *turn) { t.body = t.read })
	}
}

// pipelined reports whether more than this request has been read.
func (c *Call) pipelined() (overrun bool) {
	c.withTurn(func(t *turn) { overrun = t.overrun() })
	return overrun
}

// onPipelined calls cut, perhaps repeatedly, once more than this request has been read.
func (c *Call) onPipelined(cut func()) {
	c.withTurn(func(t *turn) {
		if t.cut = cut; t.overrun() {
			cut()
		}
	})
}
