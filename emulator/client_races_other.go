//go:build !linux

package emulator

import "net"

func hasUnreadOutput(net.Conn) (unread, known bool) { return false, false }
