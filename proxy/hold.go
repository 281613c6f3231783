package proxy

import (
	"bytes"
	"net"
)

const bufferSize = 32 << 10

// buffer holds the bytes of one read until the flow has decided what to do with
// them. After a fill that succeeds, call either forward or take.
type buffer struct {
	from, to *net.TCPConn
	space    [bufferSize]byte
	held     int
}

// fill waits for bytes, or returns why none will come.
func (b *buffer) fill() (err error) {
	b.held, err = b.from.Read(b.space[:])
	return err
}

func (b *buffer) forward() error {
	_, err := b.to.Write(b.space[:b.held])
	return err
}

func (b *buffer) take() ([]byte, error) { return bytes.Clone(b.space[:b.held]), nil }
