package freeport

import "net"

// ReserveForAMinute is for a program that starts slowly, and that another process
// starts. It returns a free port, and leaves a connection to it in the
// TIME_WAIT state, so for about a minute the kernel gives the port to nobody who asks for
// just any. A server can still bind it by number, since servers set SO_REUSEADDR.
func ReserveForAMinute() (int, error) {
	listener, err := net.Listen("tcp4", Addr(0))
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	dialled, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	defer dialled.Close()
	accepted, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	return int(portOf(listener)), accepted.Close() // the side that closes first does the waiting
}
