package ssh

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

// The messages of OpenSSH's PROTOCOL.mux, whose version has been 4 since 2010.
const (
	protocolVersion = 4

	hello        = 0x00000001
	newSession   = 0x10000002
	aliveCheck   = 0x10000004
	terminate    = 0x10000005
	openForward  = 0x10000006
	closeForward = 0x10000007
	stdioForward = 0x10000008

	replyDenied  = 0x80000002
	replyFailure = 0x80000003
	replyExit    = 0x80000004

	maxMessage = 256 << 10
)

// errRefused marks a request that ssh or the server has turned down.
var errRefused = errors.New("ssh refused")

type message []byte

// request begins a message. A connection carries one, so its id is always 0.
func request(kind uint32) message { return message{}.numbers(kind, 0) }

func (m message) numbers(values ...uint32) message {
	for _, value := range values {
		m = binary.BigEndian.AppendUint32(m, value)
	}
	return m
}

func (m message) text(s string) message { return append(m.numbers(uint32(len(s))), s...) }

func (m message) framed() message { return message{}.text(string(m)) }

// number returns the i-th 32-bit word, or 0 if the message is shorter.
func (m message) number(i int) uint32 {
	if len(m) < 4*(i+1) {
		return 0
	}
	return binary.BigEndian.Uint32(m[4*i:])
}

// control is one connection to a master's control socket.
type control struct{ *net.UnixConn }

func (c control) receive() (message, error) {
	size := make(message, 4)
	if _, err := io.ReadFull(c, size); err != nil {
		return nil, err
	}
	if size.number(0) > maxMessage {
		return nil, fmt.Errorf("a reply of %d bytes", size.number(0))
	}
	m := make(message, size.number(0))
	_, err := io.ReadFull(c, m)
	return m, err
}

// ask greets the master, sends m and the files that go with it, and waits for the answer.
func (c control) ask(ctx context.Context, m message, files ...*os.File) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	greeting, err := c.receive()
	if err != nil {
		return err
	}
	if greeting.number(0) != hello || greeting.number(1) != protocolVersion {
		return fmt.Errorf("it shares connections by protocol version %d, not %d", greeting.number(1), protocolVersion)
	}
	if _, err := c.Write(append(message{}.numbers(hello, protocolVersion).framed(), m.framed()...)); err != nil {
		return err
	}
	for _, file := range files {
		if err := sendFile(c.UnixConn, file); err != nil {
			return err
		}
	}
	reply, err := c.receive()
	if kind := reply.number(0); err == nil && (kind == replyDenied || kind == replyFailure) {
		const header = 12 // the kind, the id and the reason's length
		return fmt.Errorf("%w: %s", errRefused, reply[min(header, len(reply)):])
	}
	return err
}

// open makes a request whose effect lasts until the connection is closed.
func (l *login) open(ctx context.Context, m message, files ...*os.File) (control, error) {
	conn, err := l.dial(ctx, l.folder.path(controlFile))
	if err != nil {
		return control{}, err
	}
	c := control{conn}
	if err = c.ask(ctx, m, files...); err == nil {
		return c, nil
	}
	_ = c.Close()
	if !errors.Is(err, errRefused) {
		err = l.explain(ctx, err)
	}
	return control{}, err
}

// tell makes a request that is over when it is answered.
func (l *login) tell(ctx context.Context, m message, files ...*os.File) error {
	c, err := l.open(ctx, m, files...)
	if err == nil {
		_ = c.Close() // the answer is all that counts
	}
	return err
}
