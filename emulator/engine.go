package emulator

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// engine is the part of an instance that is not history: programs, streams and
// waiting requests.
type engine struct {
	in    *service.Instance
	setup *setup
	waits atomic.Int64

	mu       sync.Mutex
	runs     map[string]*execution // by container id
	consoles map[string]*console   // by container id
	// uptime ends at a restart of the daemon, and every open request with it.
	uptime  context.Context
	restart context.CancelCauseFunc
}

var engines = service.NewLive(func(in *service.Instance) *engine {
	e := &engine{in: in, runs: map[string]*execution{}, consoles: map[string]*console{}}
	e.uptime, e.restart = context.WithCancelCause(in.Context())
	in.OnEnd(e.shutDown)
	return e
})

func engineOf(tx *service.Tx) *engine { return engines.Of(tx.Instance()) }

func (e *engine) shutDown() {
	e.mu.Lock()
	runs, consoles := e.runs, e.consoles
	e.runs, e.consoles = map[string]*execution{}, map[string]*console{}
	e.mu.Unlock()
	for _, run := range runs {
		run.end()
	}
	for _, c := range consoles {
		c.close()
	}
}

func (e *engine) currentUptime() context.Context {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.uptime
}

// dropRequests cuts every wait and stream, as a daemon that restarts does.
func (e *engine) dropRequests() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.restart(service.ErrDrop)
	e.uptime, e.restart = context.WithCancelCause(e.in.Context())
}

// run returns a container's running program, or nil.
func (e *engine) run(id string) *execution {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.runs[id]
}

// console is the streams of a container's present or next run. It can come
// before the run, because clients attach and then start.
type console struct {
	stdin       *io.PipeReader
	input       *io.PipeWriter
	attachments []*Attachment          // replaced and never edited; guarded by engine.mu
	followers   map[*follower]struct{} // guarded by engine.mu
	closed      chan struct{}
}

func (e *engine) consoleLocked(id string) *console {
	c := e.consoles[id]
	if c == nil {
		c = &console{followers: map[*follower]struct{}{}, closed: make(chan struct{})}
		c.stdin, c.input = io.Pipe()
		e.consoles[id] = c
	}
	return c
}

// close is for a console that is no longer in its engine.
func (c *console) close() {
	_ = c.stdin.Close()
	close(c.closed)
	for _, a := range c.attachments {
		a.finish()
	}
}

// release ends a container's program and streams, if it has any.
func (e *engine) release(id string) {
	e.mu.Lock()
	run, c := e.runs[id], e.consoles[id]
	delete(e.runs, id)
	delete(e.consoles, id)
	e.mu.Unlock()
	if run != nil {
		run.end()
	}
	if c != nil {
		c.close()
	}
}

func (e *engine) attach(a *Attachment) (input *io.PipeWriter) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.consoleLocked(a.ContainerID)
	c.attachments = append(slices.Clip(c.attachments), a)
	return c.input
}

func (e *engine) detach(a *Attachment) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.consoles[a.ContainerID]; c != nil {
		c.attachments = slices.DeleteFunc(slices.Clone(c.attachments), func(other *Attachment) bool { return other == a })
	}
}

func (e *engine) attachments(id string) []*Attachment {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.consoles[id]; c != nil {
		return c.attachments
	}
	return nil
}
