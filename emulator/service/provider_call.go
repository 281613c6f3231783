package service

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// Call is one request and its reply. It is an [http.ResponseWriter], and like
// one it belongs to its handler: one goroutine at a time, until the handler
// returns.
type Call struct {
	// Request is the request as it arrived. Use the call's Path, Body and Context,
	// and not those of Request.
	Request *http.Request

	// Path is the decoded path without a namespace or admin prefix. Routes,
	// faults and the journal see it as [Definition.Prepare] leaves it.
	Path string

	// APIVersion is for Prepare to set, if it takes a version out of Path.
	APIVersion string

	// Body is the whole body, read within the limits before the handler runs.
	Body []byte

	// Unpacked is what [Route.Unpack] made of the body. Body is then empty.
	Unpacked any

	// Instance is the namespace and branch that the request selected.
	Instance *Instance

	rt     *Runtime
	ns     *namespace
	w      http.ResponseWriter
	conn   *clientConn // nil unless the request came through Listen
	route  *pattern
	params [maxParams]string
	query  url.Values

	ctx      context.Context
	cancel   context.CancelCauseFunc
	deferred []func()

	bodySize int
	reserved int64 // of the runtime's memory

	namedNamespace  bool // an admin request named its namespace explicitly
	isVendorRequest bool // a request to the vendor's API: it is journaled, and checkpointed if it writes
	began           time.Time
	entry           Entry
	journaled       bool
	injected        injection
	snapshotAfter   string // the name of a snapshot to take after the handler

	status    int // 0 until the headers have been sent
	dropped   bool
	hijacked  bool
	streaming bool
}

// Param returns a parameter of the route's path.
func (c *Call) Param(name string) string {
	if c.route == nil {
		return ""
	}
	n := 0
	for _, s := range c.route.segments {
		if s.param {
			if s.text == name {
				return c.params[n]
			}
			n++
		}
	}
	return ""
}

// Query returns the query's values, parsed once.
func (c *Call) Query() url.Values {
	if c.query == nil {
		c.query = c.Request.URL.Query()
	}
	return c.query
}

// Context returns a context that ends when the handler returns, the client
// disconnects or pipelines another request, the instance ends, or a fault drops
// the connection.
func (c *Call) Context() context.Context {
	if c.ctx == nil {
		ctx, cancel := context.WithCancelCause(c.Instance.ctx)
		c.ctx, c.cancel = ctx, cancel
		stop := func() bool { return false }
		if !c.hijacked {
			stop = context.AfterFunc(c.Request.Context(), func() { cancel(ErrDrop) })
			c.onPipelined(func() { cancel(ErrDrop) })
		}
		c.deferred = append(c.deferred, func() {
			stop()
			cancel(nil)
		})
		if c.dropped {
			cancel(ErrDrop)
		}
	}
	return c.ctx
}

// View is [Instance.View].
func (c *Call) View() *Tx { return c.Instance.View() }

// Update is [Instance.Update], and also ties [Tx.Accept] to this request. If a
// fault then drops the connection, Update still returns nil. The handler
// continues with a cancelled context, and its reply is discarded.
//
// Unless the request is a DELETE, a transaction that adds a record or has a body
// of some size gets [Tx.CheckMemory].
func (c *Call) Update(fn func(*Tx) error) error {
	const controlBody = 256 // enough for the options of a stop, which must always work
	tx, err := c.Instance.update(func(tx *Tx) error {
		err := fn(tx)
		if c.Request.Method != http.MethodDelete && (c.bodySize > controlBody || slices.ContainsFunc(tx.changes, change.addsRecord)) {
			tx.CheckMemory(0)
		}
		return err
	})
	if err != nil || !tx.accepted {
		return err
	}
	c.entry.Accepted, c.entry.Checkpoint = true, tx.checkpoint
	if c.claimLostReply() {
		c.drop()
	}
	return nil
}

// Annotate puts the id of a resource that the request touched in its journal
// entry, under a kind such as "containerId". The entry is written with the
// reply's headers, so annotate before them.
func (c *Call) Annotate(kind, id string) {
	if c.journaled {
		return
	}
	if c.entry.IDs == nil {
		c.entry.IDs = map[string]string{}
	}
	c.entry.IDs[kind] = id
}

// Effect reports whether a fault with this [Fault.Effect] hit the request, and
// gives its params.
func (c *Call) Effect(name string) (params json.RawMessage, ok bool) {
	params, ok = c.injected.effects[name]
	return params, ok
}

// Decode reads the body as JSON into v, ignoring unknown fields. An empty body
// leaves v alone. The error is a 400.
func (c *Call) Decode(v any) error {
	if len(c.Body) == 0 {
		return nil
	}
	if err := json.Unmarshal(c.Body, v); err != nil {
		return badRequest("invalid JSON: %w", err)
	}
	return nil
}

// DecodeStrict is Decode, except that an unknown field is an error. Admin
// routes use it, so that a misspelt field is reported and not ignored.
func (c *Call) DecodeStrict(v any) error {
	if len(c.Body) == 0 {
		return nil
	}
	return decodeStrict(c.Body, v)
}

// JSON replies with v and a newline. Characters special to HTML stay as they are.
func (c *Call) JSON(status int, v any) error {
	return withJSON(v, func(body []byte) {
		header := c.Header()
		header["Content-Type"] = []string{"application/json"}
		header["Content-Length"] = []string{strconv.Itoa(len(body))}
		c.WriteHeader(status)
		_, _ = c.Write(body) // fails only if the client has disconnected
	})
}

// Status replies with no body. It returns nil, for the handler to return.
func (c *Call) Status(status int) error {
	c.WriteHeader(status)
	return nil
}

// Header returns the reply's headers.
func (c *Call) Header() http.Header { return c.w.Header() }

// WriteHeader begins the reply, and writes the request's journal entry.
func (c *Call) WriteHeader(status int) {
	if c.status != 0 || c.dropped {
		return
	}
	c.status = status
	c.recordRequest(status)
	if c.pipelined() {
		c.Header().Set("Connection", "close")
	}
	c.w.WriteHeader(status)
}

// Write adds to the reply's body.
func (c *Call) Write(p []byte) (int, error) {
	c.WriteHeader(http.StatusOK)
	if c.dropped {
		return 0, ErrDrop
	}
	if left := c.injected.truncate; left != nil {
		if len(p) > *left {
			n, _ := c.w.Write(p[:*left]) // the connection is about to be cut anyway
			c.Flush()
			c.drop()
			return n, ErrDrop
		}
		*left -= len(p)
	}
	return c.w.Write(p)
}

// Flush sends the headers and what has been written, for a streaming reply. If
// the handler then returns an error, the connection is closed, so that the
// client does not take the reply for a complete one.
func (c *Call) Flush() {
	c.WriteHeader(http.StatusOK)
	if c.dropped {
		return
	}
	control := http.NewResponseController(c.w)
	if !c.streaming {
		c.streaming = true
		// A write can block on a client that has stopped reading. Make it fail when the
		// instance ends.
		c.onInstanceEnd(func() { _ = control.SetWriteDeadline(time.Unix(1, 0)) })
	}
	_ = control.Flush() // a failure shows in the next write, and in the context
}

// onInstanceEnd runs fn if the instance ends before the handler returns.
func (c *Call) onInstanceEnd(fn func()) {
	done := make(chan struct{})
	stop := context.AfterFunc(c.Instance.ctx, func() {
		defer close(done)
		fn()
	})
	c.deferred = append(c.deferred, func() {
		if !stop() {
			<-done
		}
	})
}

func (c *Call) drop() {
	c.dropped = true
	if c.cancel != nil {
		c.cancel(ErrDrop)
	}
}
