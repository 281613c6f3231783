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
	var body bytes.Buffer
	var err error
	if r.ContentLength <= limit {
		// A client may declare more than it sends, so reserve 1 MiB at most.
		body.Grow(int(min(max(r.ContentLength, 0), 1<<20)) + bytes.MinRead)
		_, err = body.ReadFrom(io.LimitReader(r.Body, min(limit, 1<<62)+1))
	}
	status, cause := http.StatusBadRequest, err
	switch {
	case r.ContentLength > limit || int64(body.Len()) > limit:
		status, cause = http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over the limit of %d bytes", limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		status, cause = http.StatusRequestTimeout, fmt.Errorf("the body did not arrive within %v", limits.BodyTimeout)
	case err == nil:
		c.setBodyDeadline(time.Time{})
		c.endBody()
		c.Body = body.Bytes()
		return nil
	}
	c.Header().Set("Connection", "close")
	return Errorf(status, "Mockingbird transport rejected request (%d): %w", status, cause)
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
