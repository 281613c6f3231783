package emulator

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasUnreadOutput reports whether the peer has yet to read something that was
// written to conn. The kernel knows that only for a Unix socket.
func hasUnreadOutput(conn net.Conn) (unread, known bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok || conn.LocalAddr().Network() != "unix" {
		return false, false
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only if conn is closed
			queued, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
			unread, known = queued > 0, err == nil
		})
	}
	return unread, known
}
