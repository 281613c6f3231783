//go:build !linux

package emulator

import "net"

func hasUnreadOutput(net.Conn) (unread, known bool) { return false, false }

func writeAndEndRead(conn net.Conn, data []byte) error {
	_, err := conn.Write(data)
	return err
}
