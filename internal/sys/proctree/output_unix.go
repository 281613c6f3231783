//go:build unix

package proctree

import (
	"errors"
	"os"
	"sync"
	"syscall"
)

// outputPipe copies a tree's output to a file. The program is not given the file itself,
// because on Linux a shell's "> /dev/stderr" would truncate it.
type outputPipe struct {
	pipe syscall.RawConn
	file *os.File

	mu     sync.Mutex // held from a read until its write
	buffer [64 << 10]byte
}

// newOutputPipe starts the copy, and returns the end of the pipe that the program writes to.
func newOutputPipe(file *os.File) (*outputPipe, *os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	o := &outputPipe{file: file}
	if o.pipe, err = r.SyscallConn(); err != nil {
		return nil, nil, err
	}
	go func() {
		_ = o.pipe.Read(func(fd uintptr) (done bool) { // it ends when the last writer has gone
			for {
				if n, err := o.copyOnce(fd); n <= 0 {
					return !errors.Is(err, syscall.EAGAIN)
				}
			}
		})
	}()
	return o, w, nil
}

// copyOnce does not block if the pipe is empty.
func (o *outputPipe) copyOnce(fd uintptr) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := syscall.Read(int(fd), o.buffer[:])
	if n > 0 {
		_, _ = o.file.Write(o.buffer[:n]) // a full disk loses output, but must not block the program
	}
	return n, err
}

// flush copies what is in the pipe now. It returns even if some process keeps writing.
func (o *outputPipe) flush() {
	const largestPipe = 1 << 20
	_ = o.pipe.Control(func(fd uintptr) { // the pipe is never closed
		for copied := 0; copied < largestPipe; {
			n, _ := o.copyOnce(fd)
			if n <= 0 {
				return
			}
			copied += n
		}
	})
}
