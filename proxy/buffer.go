package proxy

import (
	"bytes"
	"net"
)

const bufferSize = 32 << 10

// memoryBuffer holds the bytes of one read until the flow has decided what to do with
// them. After a successful fill, call forward to write them, or take to get a
// copy.
type memoryBuffer struct {
	from, to *net.TCPConn
	space    [bufferSize]byte
	held     int
}

// fill waits for bytes, or returns why none will come.
func (b *memoryBuffer) fill() (err error) {
	b.held, err = b.from.Read(b.space[:])
	return err
}

func (b *memoryBuffer) forward() error {
	_, err := b.to.Write(b.space[:b.held])
	return err
}

func (b *memoryBuffer) take() ([]byte, error) { return bytes.Clone(b.space[:b.held]), nil }
