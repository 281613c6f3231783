package service

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// memoryConn is one end of an in-memory connection. Unlike a net.Pipe, it can be
// half closed and it has a buffer, as a socket does. Clients rely on both: they
// close an exec's input, and wait for its exit before they read its output.
type memoryConn struct{ in, out *bufferedPipe }

func newMemoryConns() (client, server memoryConn) {
	up, down := newBufferedPipe(), newBufferedPipe()
	return memoryConn{in: down, out: up}, memoryConn{in: up, out: down}
}

func (c memoryConn) Read(p []byte) (int, error)  { return c.in.read(p) }
func (c memoryConn) Write(p []byte) (int, error) { return c.out.write(p) }

func (c memoryConn) CloseWrite() error {
	c.out.change(func() { c.out.writer.closed = true })
	return nil
}

func (c memoryConn) Close() error {
	c.in.change(func() { c.in.reader.closed = true })
	return c.CloseWrite()
}

func (c memoryConn) SetReadDeadline(t time.Time) error {
	c.in.change(func() { c.in.reader.deadline = t })
	return nil
}

func (c memoryConn) SetWriteDeadline(t time.Time) error {
	c.out.change(func() { c.out.writer.deadline = t })
	return nil
}

func (c memoryConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (memoryConn) LocalAddr() net.Addr                   { return memoryAddr{} }
func (memoryConn) RemoteAddr() net.Addr                  { return memoryAddr{} }
func (memoryConn) SyscallConn() (syscall.RawConn, error) { return nil, errors.ErrUnsupported }

// pipeCapacity is about what a Unix socket holds on Linux.
const pipeCapacity = 256 << 10

// bufferedPipe is one direction of a connection.
type bufferedPipe struct {
	writing sync.Mutex // held for a whole write, so that two never interleave

	mu             sync.Mutex
	changed        sync.Cond
	buffer         bytes.Buffer
	reader, writer pipeEnd
}

type pipeEnd struct {
	closed   bool
	deadline time.Time
}

// err says why this end cannot be used now, if it cannot.
func (e *pipeEnd) err() error {
	if e.closed {
		return net.ErrClosed
	}
	if !e.deadline.IsZero() && !time.Now().Before(e.deadline) {
		return os.ErrDeadlineExceeded
	}
	return nil
}

func newBufferedPipe() *bufferedPipe {
	p := &bufferedPipe{}
	p.changed.L = &p.mu
	return p
}

func (p *bufferedPipe) read(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.reader.err() == nil {
		if p.buffer.Len() > 0 || len(data) == 0 {
			p.changed.Broadcast()
			return p.buffer.Read(data)
		}
		if p.writer.closed {
			return 0, io.EOF
		}
		p.wait(p.reader.deadline)
	}
	return 0, p.reader.err()
}

func (p *bufferedPipe) write(data []byte) (written int, err error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.writer.err() == nil {
		if p.reader.closed {
			return written, syscall.EPIPE
		}
		n := min(len(data)-written, pipeCapacity-p.buffer.Len())
		p.buffer.Write(data[written : written+n])
		p.changed.Broadcast()
		if written += n; written == len(data) {
			return written, nil
		}
		p.wait(p.writer.deadline)
	}
	return written, p.writer.err()
}

// wait releases p.mu until the pipe changes or the deadline, if any, has passed.
func (p *bufferedPipe) wait(deadline time.Time) {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() { p.change(func() {}) }).Stop()
	}
	p.changed.Wait()
}

// change calls edit under the lock, and wakes the reader and the writer.
func (p *bufferedPipe) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.changed.Broadcast()
}
