//go:build !linux

package proxy

import "net"

type hold struct{ buffer }

func newHold(from, to *net.TCPConn) *hold { return &hold{buffer{from: from, to: to}} }

func (*hold) release() {}
