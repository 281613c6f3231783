package emulator

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// liveState is the part of an instance's state that is not in collections, and so
// not in checkpoints: running programs, open streams and waiting requests.
type liveState struct {
	instance    *service.Instance
	shared      *sharedConfig
	waits       atomic.Int64
	subscribers sync.Map // its keys are the *filters.Set of each open stream of events

	mu      sync.Mutex
	runs    map[string]*containerRun     // by container id
	streams map[string]*containerStreams // by container id
	// untilRestart is cancelled when the daemon restarts, which ends every open wait and
	// stream.
	untilRestart   context.Context
	cancelRequests context.CancelCauseFunc
}

var liveStates = service.NewLive(func(in *service.Instance) *liveState {
	live := &liveState{instance: in, runs: map[string]*containerRun{}, streams: map[string]*containerStreams{}}
	live.untilRestart, live.cancelRequests = context.WithCancelCause(in.Context())
	in.OnEnd(live.shutDown)
	return live
})

func liveStateOf(tx *service.Tx) *liveState { return liveStates.Of(tx.Instance()) }

func (live *liveState) shutDown() {
	live.mu.Lock()
	runs, streams := live.runs, live.streams
	live.runs, live.streams = map[string]*containerRun{}, map[string]*containerStreams{}
	live.mu.Unlock()
	for _, run := range runs {
		run.end()
	}
	for _, c := range streams {
		c.close()
	}
}

func (live *liveState) requestContext() context.Context {
	live.mu.Lock()
	defer live.mu.Unlock()
	return live.untilRestart
}

// dropRequests ends every wait and stream, as a restart of the daemon does.
func (live *liveState) dropRequests() {
	live.mu.Lock()
	defer live.mu.Unlock()
	live.cancelRequests(service.ErrDrop)
	live.untilRestart, live.cancelRequests = context.WithCancelCause(live.instance.Context())
}

// currentRun returns a container's running program, or nil.
func (live *liveState) currentRun(id string) *containerRun {
	live.mu.Lock()
	defer live.mu.Unlock()
	return live.runs[id]
}

// containerStreams holds the stdin, attachments and log followers of a container's
// current or next run. It can exist before the run, because clients attach
// first and start the container afterwards.
type containerStreams struct {
	stdin       *io.PipeReader
	input       *io.PipeWriter
	attachments []*Attachment             // copied on write; guarded by liveState.mu
	followers   map[*logFollower]struct{} // guarded by liveState.mu
	closed      chan struct{}
}

func (live *liveState) streamsLocked(id string) *containerStreams {
	c := live.streams[id]
	if c == nil {
		c = &containerStreams{followers: map[*logFollower]struct{}{}, closed: make(chan struct{})}
		c.stdin, c.input = io.Pipe()
		live.streams[id] = c
	}
	return c
}

// close ends the streams. c must have been removed from liveState.streams
// first.
func (c *containerStreams) close() {
	_ = c.stdin.Close()
	close(c.closed)
	for _, a := range c.attachments {
		a.finish()
	}
}

// endRun ends a container's program and streams, if it has any.
func (live *liveState) endRun(id string) {
	live.mu.Lock()
	run, c := live.runs[id], live.streams[id]
	delete(live.runs, id)
	delete(live.streams, id)
	live.mu.Unlock()
	if run != nil {
		run.end()
	}
	if c != nil {
		c.close()
	}
}

func (live *liveState) addAttachment(a *Attachment) (input *io.PipeWriter) {
	live.mu.Lock()
	defer live.mu.Unlock()
	c := live.streamsLocked(a.ContainerID)
	c.attachments = append(slices.Clip(c.attachments), a)
	return c.input
}

func (live *liveState) removeAttachment(a *Attachment) {
	live.mu.Lock()
	defer live.mu.Unlock()
	if c := live.streams[a.ContainerID]; c != nil {
		c.attachments = slices.DeleteFunc(slices.Clone(c.attachments), func(other *Attachment) bool { return other == a })
	}
}

func (live *liveState) attachmentsOf(id string) []*Attachment {
	live.mu.Lock()
	defer live.mu.Unlock()
	if c := live.streams[id]; c != nil {
		return c.attachments
	}
	return nil
}
