package emulator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// AttachOptions control how the streams of scripted containers are split into
// writes, to test how a client reassembles frames. Zero means the default.
type AttachOptions struct {
	// HandshakeChunkBytes splits the reply's headers into writes of 1 to 4,096 bytes.
	HandshakeChunkBytes int
	// InitialStreamBytes, at most 1 MiB and already framed, go out in the same
	// write as the end of the headers.
	InitialStreamBytes []byte
	// FrameChunkBytes splits frames into writes of this size. The default is 64 KiB.
	FrameChunkBytes int
	// MaxQueuedBytes bounds output that is not yet written, with its frame
	// headers. MaxStdinBytes bounds input that is not yet taken: more cancels the
	// attachment. Both default to 1 MiB, and can be 16 MiB at most.
	MaxQueuedBytes, MaxStdinBytes int
}

func (s *sharedConfig) loadAttach(o AttachOptions) error {
	within := func(name string, value, limit int) error {
		if value < 0 || value > limit {
			return fmt.Errorf("the size of Attach.%s must be from 0 to %d", name, limit)
		}
		return nil
	}
	s.attachOptions = AttachOptions{
		o.HandshakeChunkBytes, bytes.Clone(o.InitialStreamBytes),
		cmp.Or(o.FrameChunkBytes, 64<<10), cmp.Or(o.MaxQueuedBytes, 1<<20), cmp.Or(o.MaxStdinBytes, 1<<20),
	}
	return cmp.Or(
		within("HandshakeChunkBytes", o.HandshakeChunkBytes, 4096), within("InitialStreamBytes", len(o.InitialStreamBytes), 1<<20),
		within("FrameChunkBytes", o.FrameChunkBytes, 16<<20), within("MaxQueuedBytes", o.MaxQueuedBytes, 16<<20),
		within("MaxStdinBytes", o.MaxStdinBytes, 16<<20),
	)
}

// Errors of an [Attachment]'s writes.
var (
	ErrAttachmentClosed = errors.New("the attachment's output has ended")
	ErrQueueFull        = errors.New("the attachment's queued output would exceed its limit")
)

// Attachment is one client's connection to a container's streams. For a
// scripted container, the test uses it to write the output and read the input.
// It belongs to one run of the container. Its methods may be called from any
// goroutine.
type Attachment struct {
	ID, ContainerID   string
	Namespace, Branch string

	number         int64
	options        AttachOptions
	stdout, stderr bool
	scripted       bool
	raw            bool // no frames, for a terminal
	openUntilExit  bool // with StdinOnce, the connection stays open until the container exits
	ctx            context.Context
	cancel         context.CancelFunc
	wake           chan struct{}

	mu          sync.Mutex
	queue       []frame
	queued      int
	sent        <-chan struct{} // closed once the newest frame is written
	outputEnded bool            // no more output is accepted
	finishing   bool            // close once the queue is empty
	stdin       []byte
	stdinClosed bool
}

type frame struct {
	header, payload []byte
	sent            chan struct{}
}

func (live *liveState) newAttachment(containerID string) *Attachment {
	number := live.shared.attachmentCount.Add(1)
	a := &Attachment{
		ID: "attach_" + strconv.FormatInt(number, 10), ContainerID: containerID, Namespace: live.instance.Namespace(), Branch: live.instance.Branch(),
		number: number, options: live.shared.attachOptions, wake: make(chan struct{}, 1),
	}
	a.ctx, a.cancel = context.WithCancel(live.requestContext())
	return a
}

// Attachments returns the open attachments of all namespaces and branches, oldest first.
func (e *Emulator) Attachments() []*Attachment {
	var all []*Attachment
	for _, in := range e.Instances() {
		live := liveStates.Of(in)
		live.mu.Lock()
		for c := range maps.Values(live.streams) {
			all = append(all, c.attachments...)
		}
		live.mu.Unlock()
	}
	slices.SortFunc(all, func(a, b *Attachment) int { return cmp.Compare(a.number, b.number) })
	return slices.DeleteFunc(all, (*Attachment).Closed)
}

// WriteStdout sends data as one frame, and returns once it is written, so it
// blocks while the client does not read. If ctx ends first, the frame stays
// queued. Output that the client did not select is ignored.
func (a *Attachment) WriteStdout(ctx context.Context, data []byte) error {
	return a.write(ctx, output.Stdout, data)
}

// WriteStderr is [Attachment.WriteStdout] for the other stream.
func (a *Attachment) WriteStderr(ctx context.Context, data []byte) error {
	return a.write(ctx, output.Stderr, data)
}

func (a *Attachment) write(ctx context.Context, stream output.Stream, data []byte) error {
	a.mu.Lock()
	var err error
	if a.outputEnded || a.Closed() {
		err = ErrAttachmentClosed
	} else if a.selects(stream) && a.queued+output.HeaderSize+len(data) > a.options.MaxQueuedBytes {
		err = ErrQueueFull
	}
	if err != nil || !a.selects(stream) {
		a.mu.Unlock()
		return err
	}
	a.enqueueLocked(stream, bytes.Clone(data))
	sent := a.sent
	a.mu.Unlock()
	return a.await(ctx, sent)
}

func (a *Attachment) selects(stream output.Stream) bool {
	return stream == output.Stdout && a.stdout || stream == output.Stderr && a.stderr
}

// enqueue queues a program's output. It needs no limit, because a program waits
// until each write has been sent.
func (a *Attachment) enqueue(stream output.Stream, data []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.selects(stream) && !a.outputEnded && !a.Closed() {
		a.enqueueLocked(stream, data)
	}
}

func (a *Attachment) enqueueLocked(stream output.Stream, data []byte) {
	f := frame{payload: data, sent: make(chan struct{})}
	if !a.raw {
		f.header = output.AppendHeader(nil, stream, len(data))
	}
	a.queue, a.sent = append(a.queue, f), f.sent
	a.queued += len(f.header) + len(data)
	a.wakeSender()
}

func (a *Attachment) wakeSender() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// waitUntilSent waits until all that is queued now has been written.
func (a *Attachment) waitUntilSent(ctx context.Context) error {
	a.mu.Lock()
	sent := a.sent
	a.mu.Unlock()
	if sent == nil {
		return nil
	}
	return a.await(ctx, sent)
}

func (a *Attachment) await(ctx context.Context, sent <-chan struct{}) error {
	select {
	case <-sent:
	case <-ctx.Done():
	case <-a.ctx.Done():
	}
	select {
	case <-sent:
		return nil
	default:
		return cmp.Or(ctx.Err(), ErrAttachmentClosed)
	}
}

// End ends the output after the frames that are queued. If the container has
// StdinOnce, the connection stays until the container is completed.
func (a *Attachment) End() { a.endOutput(!a.openUntilExit) }

// finish closes the connection after the frames that are queued.
func (a *Attachment) finish() { a.endOutput(true) }

func (a *Attachment) endOutput(finish bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outputEnded, a.finishing = true, a.finishing || finish
	a.wakeSender()
}

// Cancel disconnects the client at once. The container runs on.
func (a *Attachment) Cancel() { a.cancel() }

// Done is closed when the attachment is.
func (a *Attachment) Done() <-chan struct{} { return a.ctx.Done() }

// Closed reports whether the attachment has ended.
func (a *Attachment) Closed() bool { return a.ctx.Err() != nil }

// TakeStdin returns the input that has come since the last call. There is none
// unless the client asked for stdin and the container has OpenStdin.
func (a *Attachment) TakeStdin() []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	data := a.stdin
	a.stdin = nil
	return data
}

// StdinClosed reports whether the client's input has ended.
func (a *Attachment) StdinClosed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stdinClosed
}

// QueuedBytes returns the size of the output that is not yet written.
func (a *Attachment) QueuedBytes() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Closed() {
		return 0
	}
	return a.queued
}

// bufferStdin stores a scripted container's input.
func (a *Attachment) bufferStdin(data []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.stdin)+len(data) > a.options.MaxStdinBytes {
		a.cancel()
	} else {
		a.stdin = append(a.stdin, data...)
	}
}

// closeGrace is how long a client gets to close its side first. If we close a
// connection that has unread input, it is reset, and the client can lose
// output.
const closeGrace = time.Second

// serve runs the attachment over conn, and returns when it has ended. The
// reply's headers must have just been written.
func (a *Attachment) serve(conn *service.Conn, input clientInput) {
	headersSent := time.Now()
	stop := context.AfterFunc(a.ctx, func() { _ = conn.Close() })
	inputEnded := make(chan struct{})
	go func() {
		defer close(inputEnded)
		a.read(conn, input)
	}()
	finished := a.send(conn, sync.OnceFunc(func() {
		if !a.scripted { // where the test decides when output comes
			awaitHeadersRead(a.ctx, conn.Conn, headersSent)
		}
	})) && stop()
	a.cancel()
	if finished && conn.CloseWrite() == nil {
		timeout := time.NewTimer(closeGrace)
		defer timeout.Stop()
		select {
		case <-inputEnded:
		case <-timeout.C:
		}
	}
}

func (a *Attachment) read(conn net.Conn, input clientInput) {
	if input.copyFrom(conn) {
		a.finish()
		return
	}
	a.mu.Lock()
	a.stdinClosed = true
	a.mu.Unlock()
	// The client has either disconnected or only ended its input. An empty write
	// fails in the first case alone.
	if _, err := conn.Write(nil); err != nil {
		a.cancel()
	}
}

// send writes frames as they are queued, and calls ready before each. It returns
// true after the last frame of a finished attachment, and false if the attachment
// was cancelled or a write failed.
func (a *Attachment) send(conn io.Writer, ready func()) bool {
	for {
		a.mu.Lock()
		frames, finishing := a.queue, a.finishing
		a.queue = nil
		a.mu.Unlock()
		for _, f := range frames {
			if ready(); a.Closed() || writeChunks(conn, a.options.FrameChunkBytes, f.header, f.payload) != nil {
				return false
			}
			a.mu.Lock()
			a.queued -= len(f.header) + len(f.payload)
			a.mu.Unlock()
			close(f.sent)
		}
		if finishing {
			return true
		}
		select {
		case <-a.wake:
		case <-a.ctx.Done():
			return false
		}
	}
}

// writeChunks writes header and payload in pieces of at most size bytes.
func writeChunks(conn io.Writer, size int, header, payload []byte) error {
	joined := min(len(payload), max(size-len(header), 0))
	for _, part := range [][]byte{append(header, payload[:joined]...), payload[joined:]} {
		for chunk := range slices.Chunk(part, size) {
			if _, err := conn.Write(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}
