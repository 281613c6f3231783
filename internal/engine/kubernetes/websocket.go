package kubernetes

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// The parts of a frame's first two bytes, from RFC 6455.
const (
	finalBit, opcodeBits = 0x80, 0x0f
	maskBit, lengthBits  = 0x80, 0x7f
	length16, length64   = 126, 127

	opContinuation, opBinary, opClose, opPing, opPong = 0x0, 0x2, 0x8, 0x9, 0xa
)

const (
	// pingInterval keeps a load balancer from closing a quiet stream.
	pingInterval = 20 * time.Second
	maxFrame     = 16 << 20
)

// stream is a WebSocket to a pod. It carries several channels: the first byte of each
// message is its channel's number. One goroutine may receive, and any may send.
type stream struct {
	conn    io.ReadWriteCloser
	in      *bufio.Reader
	channel byte // of the message that is being received
	sending sync.Mutex
	pinger  *time.Timer
}

// openStream opens a WebSocket with that subprotocol. ctx bounds only the opening.
func (a *api) openStream(ctx context.Context, path string, query url.Values, protocol string) (*stream, error) {
	header := http.Header{}
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", "websocket")
	header.Set("Sec-WebSocket-Version", "13")
	header.Set("Sec-WebSocket-Key", base64.StdEncoding.EncodeToString([]byte(rand.Text()[:16])))
	header.Set("Sec-WebSocket-Protocol", protocol)
	reply, err := a.send(ctx, http.MethodGet, path, query, header, nil)
	if err != nil {
		return nil, err
	}
	conn, upgraded := reply.Body.(io.ReadWriteCloser)
	if !upgraded {
		return nil, errors.Join(errors.New("the cluster, or a proxy in front of it, does not accept WebSockets"), reply.Body.Close())
	}
	return newStream(conn), nil
}

func newStream(conn io.ReadWriteCloser) *stream {
	s := &stream{conn: conn, in: bufio.NewReaderSize(conn, 32<<10)}
	s.pinger = time.AfterFunc(math.MaxInt64, func() {
		if s.sendFrame(opPing, nil) == nil {
			s.pinger.Reset(pingInterval)
		}
	})
	s.pinger.Reset(pingInterval)
	return s
}

func (s *stream) close() {
	s.pinger.Stop()
	_ = s.conn.Close() // it may be closed already
}

func (s *stream) sendFrame(opcode byte, payload []byte) error {
	frame := append(make([]byte, 0, len(payload)+14), finalBit|opcode)
	switch n := len(payload); {
	case n < length16:
		frame = append(frame, maskBit|byte(n))
	case n <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, maskBit|length16), uint16(n))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, maskBit|length64), uint64(n))
	}
	var mask [4]byte
	_, _ = rand.Read(mask[:]) // documented never to fail
	frame = append(frame, mask[:]...)
	for i, b := range payload {
		frame = append(frame, b^mask[i%4])
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	_, err := s.conn.Write(frame)
	return err
}

func (s *stream) send(channel byte, data []byte) error {
	return s.sendFrame(opBinary, append([]byte{channel}, data...))
}

// channelWriter sends what is written to it on one channel.
type channelWriter struct {
	stream  *stream
	channel byte
}

func (w channelWriter) Write(p []byte) (int, error) {
	if err := w.stream.send(w.channel, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// receive returns the next bytes that the pod has sent, or io.EOF at the end of the stream.
func (s *stream) receive() (channel byte, data []byte, err error) {
	for len(data) == 0 {
		var opcode byte
		switch opcode, data, err = s.receiveFrame(); {
		case err != nil:
			return 0, nil, err
		case opcode == opClose:
			return 0, nil, io.EOF
		case opcode == opPing:
			_ = s.sendFrame(opPong, data) // the next read shows whether the stream has broken
			data = nil
		case opcode == opPong:
			data = nil
		case opcode != opContinuation && len(data) > 0:
			s.channel, data = data[0], data[1:]
		}
	}
	return s.channel, data, nil
}

func (s *stream) receiveFrame() (opcode byte, payload []byte, err error) {
	var head [2]byte
	if _, err := io.ReadFull(s.in, head[:]); err != nil {
		return 0, nil, err
	}
	length := uint64(head[1] & lengthBits)
	switch length {
	case length16:
		var short uint16
		err = binary.Read(s.in, binary.BigEndian, &short)
		length = uint64(short)
	case length64:
		err = binary.Read(s.in, binary.BigEndian, &length)
	}
	if err != nil {
		return 0, nil, err
	} else if length > maxFrame {
		return 0, nil, errors.New("the cluster sent a WebSocket frame that is too large")
	}
	payload = make([]byte, length)
	_, err = io.ReadFull(s.in, payload)
	return head[0] & opcodeBits, payload, err
}
