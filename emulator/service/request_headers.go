package service

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const (
	headerIdentity    = "X-Mockingbird"
	headerNamespace   = "X-Mockingbird-Namespace"
	headerAdminKey    = "X-Mockingbird-Admin-Key"
	headerBranch      = "X-Mockingbird-Branch"
	headerAt          = "X-Mockingbird-At"
	headerReset       = "X-Mockingbird-Reset"
	headerRestore     = "X-Mockingbird-Restore"
	headerSeed        = "X-Mockingbird-Seed"
	headerTime        = "X-Mockingbird-Time"
	headerAdvance     = "X-Mockingbird-Advance"
	headerVirtualTime = "X-Mockingbird-Virtual-Time"
	headerDelay       = "X-Mockingbird-Delay"
	headerTimeout     = "X-Mockingbird-Timeout"
	headerFault       = "X-Mockingbird-Fault"
	headerSnapshot    = "X-Mockingbird-Snapshot"
	headerCheckpoint  = "X-Mockingbird-Checkpoint"
)

// headerControls are what a request's control headers (x-mockingbird-…) ask for.
type headerControls struct {
	branch, at, restore, snapshot string
	reset                         bool
	controls                      Controls
	wait                          Fault
	faults                        []Fault
}

// controlHeader describes a header for GET /__admin/, and parses its value.
type controlHeader struct {
	Header  string `json:"header"`
	Value   string `json:"value"`
	Scope   string `json:"scope"` // "request", or "namespace" if its effect lasts
	Guarded bool   `json:"guarded"`
	Summary string `json:"summary"`
	parse   func(o *headerControls, value string) error
}

var controlHeaders = []controlHeader{
	{headerNamespace, "name", "request", false, "Select a namespace", nil},
	{headerAdminKey, "key", "request", false, "Give the admin key", nil},
	{headerBranch, "name", "request", false, "Select a branch, forking it from main on first use", func(o *headerControls, v string) error {
		o.branch = v
		return checkName("branch", v)
	}},
	{headerAt, "checkpoint", "request", false, "Read at a checkpoint, or move the branch there first", func(o *headerControls, v string) error {
		o.at = v
		return nil
	}},
	{headerReset, "boolean", "namespace", true, "Reset the namespace first", func(o *headerControls, v string) (err error) {
		o.reset, err = strconv.ParseBool(v)
		return err
	}},
	{headerRestore, "snapshot", "namespace", true, "Restore a snapshot first", func(o *headerControls, v string) error {
		o.restore = v
		return checkName("snapshot", v)
	}},
	{headerSeed, "number", "namespace", true, "Set the seed", func(o *headerControls, v string) error {
		return parseInto(&o.controls.Seed, v, parseSeed)
	}},
	{headerTime, "instant", "namespace", true, "Freeze the clock there", func(o *headerControls, v string) (err error) {
		ensure(&o.controls.Clock).Freeze = new(true)
		ensure(&o.controls.Clock).Set, err = parseInstant(v)
		return err
	}},
	{headerAdvance, "duration", "namespace", true, "Move the clock", func(o *headerControls, v string) (err error) {
		ensure(&o.controls.Clock).Advance, err = parseDuration(v)
		return err
	}},
	{headerVirtualTime, "boolean", "namespace", true, "Let injected waits move the clock and take no real time", func(o *headerControls, v string) error {
		return parseInto(&o.controls.VirtualTime, v, strconv.ParseBool)
	}},
	{headerDelay, "duration", "request", true, "Delay this request", func(o *headerControls, v string) (err error) {
		o.wait.Delay, err = parseDuration(v)
		return err
	}},
	{headerTimeout, "duration", "request", true, "Hold this request, then drop it", func(o *headerControls, v string) (err error) {
		o.wait.Timeout, err = parseDuration(v)
		o.wait.Drop = true
		return err
	}},
	{headerFault, "fault", "request", true, "Fault this request: a status, drop, a preset, key=value pairs or a JSON rule", func(o *headerControls, v string) error {
		f, err := parseFault(v)
		o.faults = append(o.faults, f)
		return err
	}},
	{headerSnapshot, "name", "namespace", true, "Take a snapshot afterwards", func(o *headerControls, v string) error {
		o.snapshot = v
		return checkName("snapshot", v)
	}},
}

// parseControlHeaders returns nil for a request with no control header.
func (c *Call) parseControlHeaders() (o *headerControls, err error) {
	guarded := false
	for i := range controlHeaders {
		h := &controlHeaders[i]
		value := headerValue(c.Request.Header, h.Header)
		if value == "" || h.parse == nil {
			continue
		}
		if o == nil {
			o = &headerControls{branch: MainBranch}
		}
		guarded = guarded || h.Guarded
		if parseErr := h.parse(o, value); parseErr != nil && err == nil {
			err = badRequest("%s: %w", strings.ToLower(h.Header), parseErr)
		}
	}
	if o == nil {
		return nil, nil
	}
	if guarded || o.at != "" && o.branch == MainBranch && isWrite(c.Request.Method) {
		err = cmp.Or(c.authorize(), err)
	}
	if err == nil && o.reset && (o.restore != "" || o.at != "") {
		err = badRequest("x-mockingbird-reset cannot go with x-mockingbird-restore or x-mockingbird-at")
	}
	if o.wait.Delay != 0 || o.wait.Drop {
		o.faults = append([]Fault{o.wait}, o.faults...)
	}
	return o, err
}

// applyControlHeaders selects the call's instance and applies its control headers. If
// any header is invalid, it applies none. It returns the fault rules that the
// headers give for this request.
func (c *Call) applyControlHeaders(namespace string) ([]*rule, error) {
	o, err := c.parseControlHeaders()
	if err == nil {
		err = c.selectNamespace(namespace, true)
	}
	if err != nil || o == nil {
		return nil, err
	}
	ns := c.ns
	own, err := c.rt.compileAll(o.faults, ns.clock.now())
	if err != nil {
		return nil, badRequest("x-mockingbird-fault: %w", err)
	}
	for _, r := range own {
		r.ID = "request"
	}
	apply, err := ns.prepareControls(o.controls)
	if err != nil {
		return nil, err
	}
	var past *checkpoint
	err = ns.changeHistory(func() (err error) {
		if o.at != "" {
			if past, err = ns.findCheckpointLocked(o.at); err != nil {
				return err
			}
		}
		if o.snapshot != "" {
			if err := ns.roomForSnapshotLocked(o.snapshot); err != nil {
				return err
			}
		}
		switch {
		case o.reset:
			return ns.resetLocked()
		case o.restore != "":
			return ns.restoreNamedLocked(o.restore)
		}
		return nil
	})
	if err == nil {
		err = c.selectInstance(o, past)
	}
	if err != nil {
		return nil, err
	}
	c.snapshotAfter = o.snapshot
	return own, apply()
}

func (c *Call) selectInstance(o *headerControls, past *checkpoint) (err error) {
	ns := c.ns
	if o.branch != MainBranch {
		c.Header().Set(headerBranch, o.branch)
	}
	if past != nil {
		c.Header().Set(headerAt, past.id)
	}
	if past == nil || o.branch != MainBranch || isWrite(c.Request.Method) {
		c.Instance, _, err = ns.branch(o.branch, o.at, o.branch == MainBranch)
		return err
	}
	// A read at an earlier checkpoint gets a temporary instance. That ends with the
	// request, or earlier if the main instance ends.
	c.Instance = ns.main.Load()
	view := ns.newInstance(MainBranch, past.state)
	end := func() {
		view.stop(fmt.Sprintf("the view of %s is over", past.id))
		view.finish()
	}
	c.onInstanceEnd(end)
	c.deferred = append(c.deferred, end)
	c.Instance = view
	return nil
}
