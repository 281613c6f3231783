package proxy

import (
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// bulkSize is the read from which a pipe is worth its two descriptors.
	bulkSize = 4 << 10
	// pipeSize is what the standard library asks for in its own splicing.
	pipeSize = 1 << 20
)

// hold is a buffer that keeps bulk traffic in a kernel pipe, as io.Copy does.
// io.Copy itself leaves no moment between its read and its write at which to
// look at the faults.
type hold struct {
	buffer
	bypass bool  // use the buffer for the next read, whatever the traffic
	pipe   []int // made after the first bulk read
	piped  int   // bytes in the pipe
	in     syscall.RawConn
	out    syscall.RawConn
}

func newHold(from, to *net.TCPConn) *hold {
	h := &hold{buffer: buffer{from: from, to: to}}
	// These fail only for a nil connection.
	h.in, _ = from.SyscallConn()
	h.out, _ = to.SyscallConn()
	return h
}

func (h *hold) fill() error {
	if h.pipe == nil && h.held >= bulkSize {
		h.openPipe()
	}
	if h.pipe == nil || h.bypass {
		return h.buffer.fill()
	}
	var err error
	h.piped, err = splice(h.in.Read, func(socket int) (int, int) { return socket, h.pipe[1] }, pipeSize)
	if err == nil && h.piped == 0 {
		return io.EOF
	}
	return err
}

func (h *hold) forward() error {
	h.bypass = false
	if h.piped == 0 {
		return h.buffer.forward()
	}
	for h.piped > 0 {
		n, err := splice(h.out.Write, func(socket int) (int, int) { return h.pipe[0], socket }, h.piped)
		if err != nil {
			return err
		}
		h.piped -= n
	}
	return nil
}

func (h *hold) take() ([]byte, error) {
	// While there are faults, small reads keep the slow lane's memory small.
	h.bypass = true
	if h.piped == 0 {
		return h.buffer.take()
	}
	data := make([]byte, h.piped)
	h.piped = 0
	// A pipe gives all that it has in one read.
	if _, err := unix.Read(h.pipe[0], data); err != nil {
		return nil, err
	}
	return data, nil
}

// openPipe leaves the buffer in use if there is no pipe to be had.
func (h *hold) openPipe() {
	pipe := make([]int, 2)
	if unix.Pipe2(pipe, unix.O_CLOEXEC|unix.O_NONBLOCK) == nil {
		_, _ = unix.FcntlInt(uintptr(pipe[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller pipe works too
		h.pipe = pipe
	}
}

func (h *hold) release() {
	for _, fd := range h.pipe {
		unix.Close(fd)
	}
}

// splice moves up to limit bytes between a socket and the pipe, once the socket
// is ready.
func splice(whenReady func(func(uintptr) bool) error, ends func(socket int) (from, to int), limit int) (moved int, err error) {
	waitErr := whenReady(func(socket uintptr) bool {
		from, to := ends(int(socket))
		for {
			n, errno := unix.Splice(from, nil, to, nil, limit, unix.SPLICE_F_NONBLOCK)
			if errno != unix.EINTR { //nolint:errorlint // A bare errno.
				moved, err = max(int(n), 0), errno
				return errno != unix.EAGAIN //nolint:errorlint // A bare errno.
			}
		}
	})
	if waitErr != nil {
		return 0, waitErr
	}
	return moved, err
}
