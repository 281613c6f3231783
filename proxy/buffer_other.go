//go:build !linux

package proxy

import "net"

type relayBuffer struct{ memoryBuffer }

func newRelayBuffer(from, to *net.TCPConn) *relayBuffer {
	return &relayBuffer{memoryBuffer{from: from, to: to}}
}

func (*relayBuffer) release() {}
