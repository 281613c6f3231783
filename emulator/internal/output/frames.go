// Package output keeps what a process wrote, and encodes it for the wire.
package output

import "encoding/binary"

// Stream is the number that marks a frame.
type Stream byte

// The streams of a process.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

// HeaderSize is the length of a frame without its payload.
const HeaderSize = 8

// AppendHeader appends the start of a frame whose payload has size bytes.
func AppendHeader(to []byte, stream Stream, size int) []byte {
	return binary.BigEndian.AppendUint32(append(to, byte(stream), 0, 0, 0), uint32(size))
}
