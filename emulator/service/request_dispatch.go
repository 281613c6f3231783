package service

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

// ServeHTTP serves the vendor's routes, and the admin routes under their prefix.
func (rt *Runtime) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &Call{Request: r, Path: r.URL.Path, rt: rt, w: w, began: time.Now()}
	if !c.beginRequest() {
		panic(http.ErrAbortHandler)
	}
	if rt.work.begin() {
		defer rt.work.end()
	}
	defer func() {
		for _, fn := range slices.Backward(c.deferred) {
			fn()
		}
	}()

	c.setBodyDeadline(c.began.Add(rt.options.Limits.BodyTimeout))

	var named string
	if rest, ok := rt.cutPrefix(c.Path); ok && strings.HasPrefix(rest, "/ns/") {
		named, rest, _ = strings.Cut(rest[len("/ns/"):], "/")
		c.Path = "/" + rest
	}
	named = cmp.Or(headerValue(r.Header, headerNamespace), named)
	if rest, ok := rt.cutPrefix(c.Path); ok {
		c.Path = rest
		c.serveAdmin(named)
	} else {
		c.serveVendor(named)
	}

	// Under a Truncate fault, a stream is cut even if it was shorter than the
	// limit.
	if !c.hijacked && (c.dropped || c.injected.truncate != nil && c.streaming) {
		if c.status == 0 {
			c.recordRequest(0)
		}
		panic(http.ErrAbortHandler)
	}
}

func (rt *Runtime) cutPrefix(path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, rt.options.AdminPrefix)
	return cmp.Or(rest, "/"), ok && (rest == "" || rest[0] == '/')
}

// selectNamespace points the call at the main branch of a namespace. With create, it
// makes the namespace on first use.
func (c *Call) selectNamespace(namespace string, create bool) (err error) {
	if c.ns, err = c.rt.checkedLookup(cmp.Or(namespace, DefaultNamespace), create); err != nil {
		return err
	}
	c.Instance = c.ns.main.Load()
	c.Header()[headerIdentity] = []string{c.rt.def.Name + "@" + c.rt.def.Version + "; ns=" + c.ns.name}
	return nil
}

func (c *Call) authorize() error {
	key := c.rt.options.AdminKey
	if key != "" && subtle.ConstantTimeCompare([]byte(key), []byte(headerValue(c.Request.Header, headerAdminKey))) != 1 {
		return Errorf(http.StatusUnauthorized, "missing or wrong x-mockingbird-admin-key")
	}
	return nil
}

func (c *Call) serveAdmin(namespace string) {
	c.route = c.rt.adminRoutes.match(c.Request.Method, c.Path, &c.params)
	c.Header().Set("Cache-Control", "no-store") // errors too: a browser would keep a 410 for good
	isPage := c.route != nil && c.route.ID == routePage
	err := c.rt.checkOrigin(c.Request, isPage)
	if err == nil && !isPage && (c.route == nil || c.route.ID != routeHealth) {
		err = c.authorize()
	}
	if err == nil && c.route == nil {
		err = notFound("no admin route %s %s", c.Request.Method, c.Path)
	}
	if err == nil {
		if namespace = cmp.Or(c.Query().Get("namespace"), namespace); isPage {
			namespace = "" // so that a link on another site cannot create a namespace
		}
		c.namedNamespace = namespace != ""
		err = c.selectNamespace(namespace, c.Query().Get("create") != "0")
	}
	if err == nil {
		err = c.readBody()
	}
	write := writeAdminError
	if err == nil {
		c.Header().Set("X-Content-Type-Options", "nosniff")
		if slices.ContainsFunc(c.rt.def.AdminRoutes, func(r Route) bool { return r.Path == c.route.Path && r.Method == c.route.Method }) {
			write = c.rt.def.WriteError
		}
		err = c.route.serve(c)
	}
	c.finishReply(err, write)
}

func (c *Call) serveVendor(namespace string) {
	var own []*rule
	err := c.rt.checkOrigin(c.Request, false)
	if err == nil {
		own, err = c.applyControlHeaders(namespace)
	}
	if err != nil {
		c.finishReply(err, writeAdminError)
		return
	}
	c.isVendorRequest = true
	c.finishReply(c.runOperation(own), c.rt.def.WriteError)
}

// runOperation routes a vendor request, applies faults, and runs the handler. own
// are the fault rules from the request's headers.
func (c *Call) runOperation(own []*rule) (err error) {
	c.ns.clock.beforeRequest()
	if prepare := c.rt.def.Prepare; prepare != nil {
		err = prepare(c)
	}
	if c.route = c.rt.routes.match(c.Request.Method, c.Path, &c.params); c.route != nil {
		c.entry.OperationID = c.route.ID
	}
	if err != nil && c.route == nil && c.status == 0 && !errors.Is(err, ErrDrop) {
		return c.rt.def.NotFound(c)
	} else if err != nil || c.status != 0 {
		return err
	}
	if c.rt.work.closed() {
		return ErrDrop
	}
	if err := c.readBody(); err != nil {
		return err
	}
	if proceed, err := c.injectFaults(own); !proceed {
		return err
	}
	if c.route == nil {
		return c.rt.def.NotFound(c)
	}
	return c.route.serve(c)
}

// finishReply finishes the reply, given what the handler returned. An error goes
// to write, unless the reply has begun or the client has gone.
func (c *Call) finishReply(err error, write func(*Call, int, error)) {
	switch {
	case c.dropped || c.hijacked:
	case err == nil:
		c.WriteHeader(http.StatusOK)
	case c.status != 0 || errors.Is(err, ErrDrop) || c.Request.Context().Err() != nil && c.ctx != nil:
		c.drop()
	default:
		if c.ctx != nil && c.ctx.Err() != nil && errors.Is(err, c.ctx.Err()) {
			err = context.Cause(c.ctx) // "context canceled" would tell the client nothing
		}
		write(c, StatusOf(err), err)
		c.WriteHeader(StatusOf(err))
	}
}

func writeAdminError(c *Call, status int, err error) {
	// Strings always encode.
	_ = c.JSON(status, map[string]map[string]string{"error": {"type": "mockingbird_admin", "message": err.Error()}})
}

func isWrite(method string) bool {
	return method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch || method == http.MethodDelete
}

// recordRequest makes a vendor request's checkpoint and journal entry. It runs before
// the headers are sent, so a client that has the headers can find both.
func (c *Call) recordRequest(status int) {
	if !c.isVendorRequest || c.journaled {
		return
	}
	c.journaled = true
	r, e := c.Request, &c.entry
	if isWrite(r.Method) && status >= 200 && status < 400 && !c.hijacked && c.injected.final == nil {
		if id := c.Instance.checkpointForReply(e.Checkpoint); id != "" {
			c.Header()[headerCheckpoint] = []string{id}
		}
	}
	if c.snapshotAfter != "" {
		if _, err := c.ns.takeSnapshot(c.snapshotAfter, c.Instance); err == nil {
			c.Header()[headerSnapshot] = []string{c.snapshotAfter}
		}
	}
	e.Service, e.Namespace, e.At = c.rt.def.Name, c.ns.name, c.ns.clock.now()
	// Both are substrings of the request line. Without a copy, the journal would
	// keep the whole line in memory.
	e.Method, e.Path = strings.Clone(r.Method), strings.Clone(c.Path[:min(len(c.Path), maxJournalPath)])
	e.Status, e.Unmatched, e.Duration = status, c.route == nil, time.Since(c.began)
	if c.Instance.branch != MainBranch {
		e.Branch = c.Instance.branch
	}
	if status >= 400 && c.injected.final == nil {
		e.Request = &bodyInfo{headerValue(r.Header, "Content-Type"), c.bodySize, strings.Join(r.TransferEncoding, ", ")}
	}
	c.ns.journal.record(e, c.rt.options.JournalSize, &c.rt.journalSeq)
	if observe := c.rt.options.OnRequest; observe != nil {
		observe(e.clone())
	}
}
