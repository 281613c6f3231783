package proxy

import (
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// bulkSize is the size of a read after which a flow switches to a pipe.
	// Connections with only small messages do not spend two descriptors on one.
	bulkSize = 4 << 10
	// pipeSize is what the standard library asks for in its own splicing.
	pipeSize = 1 << 20
)

// relayBuffer is a buffer that moves bulk traffic with splice(2), through a kernel
// pipe, as io.Copy does. io.Copy itself cannot be used, because the faults must
// be checked between each read and its write. Without the pipe, relaying
// messages of 256 KiB or more takes at least 1.4 times the CPU.
type relayBuffer struct {
	memoryBuffer
	skipPipe bool  // use the buffer for the next read, whatever the traffic
	pipe     []int // made after the first bulk read
	piped    int   // bytes in the pipe
	in       syscall.RawConn
	out      syscall.RawConn
}

func newRelayBuffer(from, to *net.TCPConn) *relayBuffer {
	b := &relayBuffer{memoryBuffer: memoryBuffer{from: from, to: to}}
	// These fail only for a nil connection.
	b.in, _ = from.SyscallConn()
	b.out, _ = to.SyscallConn()
	return b
}

func (b *relayBuffer) fill() error {
	if b.pipe == nil && b.held >= bulkSize {
		b.openPipe()
	}
	if b.pipe == nil || b.skipPipe {
		return b.memoryBuffer.fill()
	}
	var err error
	b.piped, err = splice(b.in.Read, func(socket int) (int, int) { return socket, b.pipe[1] }, pipeSize)
	if err == nil && b.piped == 0 {
		return io.EOF
	}
	return err
}

func (b *relayBuffer) forward() error {
	b.skipPipe = false
	if b.piped == 0 {
		return b.memoryBuffer.forward()
	}
	for b.piped > 0 {
		n, err := splice(b.out.Write, func(socket int) (int, int) { return b.pipe[0], socket }, b.piped)
		if err != nil {
			return err
		}
		b.piped -= n
	}
	return nil
}

func (b *relayBuffer) take() ([]byte, error) {
	// While there are faults, use the smaller buffer, which limits the memory of
	// the queue.
	b.skipPipe = true
	if b.piped == 0 {
		return b.memoryBuffer.take()
	}
	data := make([]byte, b.piped)
	b.piped = 0
	// A pipe gives all that it has in one read.
	if _, err := unix.Read(b.pipe[0], data); err != nil {
		return nil, err
	}
	return data, nil
}

// openPipe makes the pipe. If that fails, the flow keeps using the buffer.
func (b *relayBuffer) openPipe() {
	pipe := make([]int, 2)
	if unix.Pipe2(pipe, unix.O_CLOEXEC|unix.O_NONBLOCK) == nil {
		_, _ = unix.FcntlInt(uintptr(pipe[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller pipe works too
		b.pipe = pipe
	}
}

func (b *relayBuffer) release() {
	for _, fd := range b.pipe {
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
