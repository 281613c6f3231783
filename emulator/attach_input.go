package emulator

import (
	"cmp"
	"errors"
	"io"

	"github.com/moby/term"
)

// parseDetachKeys reads a key sequence such as "ctrl-p,ctrl-q", which is the default.
func parseDetachKeys(text string) ([]byte, error) { return term.ToBytes(cmp.Or(text, "ctrl-p,ctrl-q")) }

// clientInput says what becomes of the input of an attached client.
type clientInput struct {
	receive func([]byte)
	ended   func() // the client has closed its side

	// The keys with which a client at a terminal leaves, and lets the process run
	// on. They are nil for any other client.
	detachKeys []byte
	detached   func()
}

var discardedInput = clientInput{receive: func([]byte) {}, ended: func() {}}

// copyFrom passes on the client's input, and reports whether it ended with the detach keys.
func (in clientInput) copyFrom(conn io.Reader) (detached bool) {
	if in.detachKeys != nil {
		conn = term.NewEscapeProxy(conn, in.detachKeys)
	}
	for buffer := make([]byte, 4<<10); ; {
		n, err := conn.Read(buffer)
		if n > 0 {
			in.receive(buffer[:n])
		}
		if n == len(buffer) && n < maxWrite {
			buffer = make([]byte, 4*n)
		}
		if errors.Is(err, term.EscapeError{}) {
			in.detached()
			return true
		} else if err != nil {
			in.ended()
			return false
		}
	}
}
