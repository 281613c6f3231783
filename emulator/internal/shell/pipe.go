package shell

import (
	"bytes"
	"context"
	"io"
	"sync"
	"syscall"
)

const pipeCapacity = 64 << 10

// pipe joins two commands. Unlike [io.Pipe] it has a buffer, as the kernel's does.
type pipe struct {
	mu                     sync.Mutex
	changed                sync.Cond
	buffer                 bytes.Buffer
	readerGone, writerGone bool
}

func newPipe() *pipe {
	p := &pipe{}
	p.changed.L = &p.mu
	return p
}

func (p *pipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.buffer.Len() >= pipeCapacity && !p.readerGone {
		p.changed.Wait()
	}
	if p.readerGone {
		return 0, syscall.EPIPE
	}
	p.changed.Broadcast()
	return p.buffer.Write(data)
}

func (p *pipe) Read(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.buffer.Len() == 0 && !p.writerGone {
		p.changed.Wait()
	}
	p.changed.Broadcast()
	return p.buffer.Read(data)
}

func (p *pipe) closeRead()  { p.set(&p.readerGone) }
func (p *pipe) closeWrite() { p.set(&p.writerGone) }

func (p *pipe) set(flag *bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*flag = true
	p.changed.Broadcast()
}

// interruptibleReader gives up a blocked read when ctx ends. That read goes on in the
// background, and what it then gets is lost.
type interruptibleReader struct {
	ctx   context.Context
	input io.Reader
}

func (r interruptibleReader) Read(data []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	buffer, done := make([]byte, min(len(data), pipeCapacity)), make(chan error, 1)
	go func() {
		n, err := r.input.Read(buffer)
		buffer = buffer[:n]
		done <- err
	}()
	select {
	case err := <-done:
		return copy(data, buffer), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}

// readAll is [io.ReadAll] for at most maxData bytes.
func readAll(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxData+1))
	if len(data) > maxData {
		return "", syscall.ENOMEM
	}
	return string(data), err
}

// readLine reads up to and including a newline, and not a byte further, since
// the rest of the input belongs to the next command.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); len(line) < maxScript; {
		if _, err := io.ReadFull(r, b); err != nil {
			return string(line), err
		}
		if line = append(line, b[0]); b[0] == '\n' {
			return string(line), nil
		}
	}
	return "", syscall.ENOMEM
}
