package emulator

import (
	"bytes"
	"encoding/binary"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasUnreadOutput reports whether the peer has yet to read something that was
// written to conn. The kernel knows that only if the peer is on this machine.
func hasUnreadOutput(conn net.Conn) (unread, known bool) {
	if local, ok := conn.LocalAddr().(*net.TCPAddr); ok {
		remote, ok := conn.RemoteAddr().(*net.TCPAddr)
		if !ok {
			return false, false
		}
		return hasUnreadInput(remote, local)
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false, false
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only if conn is closed
			// What is written to a Unix socket counts as queued until the peer has read it.
			queued, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
			unread, known = queued > 0, err == nil
		})
	}
	return unread, known
}

// writeAndEndRead writes data. On a Unix socket, the client's read stops at the end of data,
// so later output needs another read. Waiting for [hasUnreadOutput] does not ensure that: a
// read that has emptied the queue can be preempted, and then take more before it returns.
//
// The kernel ends a read at data that carries a file descriptor, as unix(7) describes. So this
// sends one of /dev/null, which the kernel discards when the client reads in the usual way.
func writeAndEndRead(conn net.Conn, data []byte) error {
	if socket, ok := conn.(syscall.Conn); ok && conn.LocalAddr().Network() == "unix" {
		data = data[sendWithDescriptor(socket, data):]
	}
	_, err := conn.Write(data)
	return err
}

// sendWithDescriptor returns the number of bytes that it sent, which is 0 after any error.
func sendWithDescriptor(socket syscall.Conn, data []byte) (sent int) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0
	}
	defer null.Close()
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only if the socket is closed
			sent, _ = unix.SendmsgN(int(fd), data, unix.UnixRights(int(null.Fd())), nil, unix.MSG_NOSIGNAL)
		})
	}
	return sent
}

// The structures of sock_diag(7).
type (
	diagSocketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	diagRequest struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               diagSocketID
	}
	diagReply struct {
		Header                unix.NlMsghdr
		Family, State         uint8
		_                     [2]byte
		ID                    diagSocketID
		Expires, ReceiveQueue uint32
	}
)

// hasUnreadInput asks the kernel about the client's end of one of our TCP connections.
func hasUnreadInput(client, server *net.TCPAddr) (unread, known bool) {
	const anyCookie = ^uint64(0)
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: diagSocketID{Cookie: anyCookie}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], uint16(client.Port))
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], uint16(server.Port))
	copy(request.ID.Source[:], client.IP.To16()) // the kernel also finds an IPv4 socket by its mapped addresses
	copy(request.ID.Destination[:], server.IP.To16())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd)
	message, _ := binary.Append(nil, binary.NativeEndian, request) // it has a fixed size
	if _, err := unix.Write(fd, message); err != nil {
		return false, false
	}
	var reply diagReply
	message = make([]byte, binary.Size(reply))
	if _, err := unix.Read(fd, message); err != nil || binary.Read(bytes.NewReader(message), binary.NativeEndian, &reply) != nil {
		return false, false
	}
	return reply.ReceiveQueue > 0, reply.Header.Type == unix.SOCK_DIAG_BY_FAMILY && reply.State != unix.BPF_TCP_LISTEN
}
