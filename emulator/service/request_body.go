package service

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

const (
	// smallBody is the size up to which a body reserves no memory, so that a full
	// emulator still takes the requests that free some.
	smallBody = 16 << 10

	// maxValues limits the JSON values in a vendor request. Decoded, the three bytes
	// of "{}," can take hundreds, and each must be checked.
	maxValues = 100_000
)

// readBody reads the whole body, so that no handler acts on part of one.
func (c *Call) readBody() error {
	r := c.Request
	if !c.hasBody() {
		return nil
	}
	limits := &c.rt.options.Limits
	limit := limits.MaxBodyBytes
	if c.route != nil && c.route.Upload {
		limit = limits.MaxUploadBytes
	}
	body := &bodyReader{source: io.LimitReader(r.Body, min(limit, 1<<62)+1)}
	var refusal error
	if r.ContentLength <= limit {
		refusal = c.consumeBody(body)
		// A client that is cut off while it sends would not see the reply.
		_, _ = io.Copy(io.Discard, body) // body keeps the error
	}
	status, cause := http.StatusBadRequest, body.err
	switch {
	case r.ContentLength > limit || body.size > limit:
		status, cause = http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over the limit of %d bytes", limit)
	case errors.Is(body.err, os.ErrDeadlineExceeded):
		status, cause = http.StatusRequestTimeout, fmt.Errorf("the body did not arrive within %v", limits.BodyTimeout)
	case errors.Is(body.err, io.EOF):
		c.setBodyDeadline(time.Time{})
		c.endBody()
		c.bodySize = int(body.size)
		return refusal
	}
	c.Header().Set("Connection", "close")
	return Errorf(status, "Mockingbird transport rejected request (%d): %w", status, cause)
}

// bodyReader counts what is read, and keeps the error that ended it.
type bodyReader struct {
	source io.Reader
	size   int64
	err    error
}

func (b *bodyReader) Read(p []byte) (n int, err error) {
	if b.err == nil {
		n, b.err = b.source.Read(p)
		b.size += int64(n)
	}
	return n, b.err
}

// consumeBody sets Body or Unpacked. It leaves errors of reading to its caller.
func (c *Call) consumeBody(body *bodyReader) error {
	switch {
	case c.route != nil && c.route.Handler == nil:
		return nil
	case c.route != nil && c.route.Unpack != nil:
		c.Unpacked = c.route.Unpack(c, body)
		return nil
	}
	// A client may declare more than it sends, so memory is taken as the body arrives.
	var blocks [][]byte
	size := smallBody
	if declared := c.Request.ContentLength; declared > 0 && declared < smallBody {
		size = int(declared) + 1
	}
	for {
		block := make([]byte, size)
		n, _ := io.ReadFull(body, block)
		if blocks = append(blocks, block[:n]); body.err != nil {
			break
		}
		size = min(2*size, 1<<20)
		if err := c.Reserve(int64(size)); err != nil {
			return err
		}
	}
	if len(blocks) == 1 {
		c.Body = blocks[0]
		return nil
	}
	// Joining and decoding each make a copy.
	if err := c.Reserve(2 * body.size); err != nil {
		return err
	}
	c.Body = bytes.Join(blocks, nil)
	objects, values := countValues(c.Body)
	if c.isVendorRequest && values > maxValues && (c.route == nil || !c.route.Upload) {
		return Errorf(http.StatusRequestEntityTooLarge, "Mockingbird: the body has %d JSON values, over the limit of %d", values, maxValues)
	}
	return c.Reserve(128*objects + 16*values) // about what they take when decoded
}

// countValues counts the objects in a JSON text, and about how many values of
// any kind it has, without decoding it.
func countValues(text []byte) (objects, values int64) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			quoted = !quoted
		case b == '\\':
			i++
		case quoted:
		case b == '{':
			objects++
		case b == ',' || b == '[':
			values++
		}
	}
	return objects, values
}

// Reserve counts size bytes against [Limits.MaxMemoryBytes] until the handler
// returns. Call it before a large allocation. Its error is a 507.
func (c *Call) Reserve(size int64) error {
	if err := c.rt.memory.reserve(size); err != nil {
		return err
	}
	if c.reserved == 0 {
		c.deferred = append(c.deferred, func() {
			c.rt.memory.release(c.reserved)
			c.reserved = 0
		})
	}
	c.reserved += size
	return nil
}

func (c *Call) hasBody() bool { return c.Request.Body != nil && c.Request.Body != http.NoBody }

// setBodyDeadline limits how long the body may take to arrive. It must be
// called even for a request that will be refused, because net/http waits for
// the rest of a body that no handler has read.
func (c *Call) setBodyDeadline(t time.Time) {
	if c.hasBody() && c.Request.Context().Value(http.LocalAddrContextKey) != nil {
		_ = http.NewResponseController(c.w).SetReadDeadline(t) // a wrapped writer may not support deadlines
	}
}
