package kubernetes

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// streamFrom returns a stream on which the server sends these bytes, and what the client sends.
func streamFrom(t *testing.T, received string) (*stream, *bytes.Buffer) {
	sent := new(bytes.Buffer)
	s := newStream(struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(strings.NewReader(received)), sent})
	t.Cleanup(s.close)
	return s, sent
}

// message returns a frame that holds a whole, short message.
func message(channel byte, text string) string {
	return string([]byte{finalBit | opBinary, byte(len(text) + 1), channel}) + text
}

func TestACommandsOutputAndExitCodeAreReadFromAnyFrames(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 255)
	s, sent := streamFrom(t, message(stdoutChannel, "")+
		"\x02\x03\x01ab"+"\x89\x01p"+"\x80\x02cd"+ // a message in two frames, with a ping between them
		"\x82\x7e\x01\x00\x02"+long+"\x82\x7f\x00\x00\x00\x00\x00\x00\x00\x02\x01e"+
		message(outcomeChannel, `{"status":"Failure","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}`))
	var stdout, stderr strings.Builder
	same(t, expect.Value(copyOutput(s, &stdout, &stderr))(t), 3)
	same(t, stdout.String(), "abcde")
	same(t, stderr.String(), long)
	pong := sent.Bytes()
	same(t, []byte{pong[0], pong[1], pong[6] ^ pong[2]}, []byte("\x8a\x81p"))
}

func TestACommandThatIsCutOffHasNotSucceeded(t *testing.T) {
	t.Parallel()
	s, _ := streamFrom(t, message(stdoutChannel, "half")+"\x88\x00")
	_, err := copyOutput(s, io.Discard, io.Discard)
	expect.ErrorContains(t, err, "ended before the command did")
}

func TestAFrameGivesItsLengthInTheShortestForm(t *testing.T) {
	t.Parallel()
	for size, want := range map[int]string{125: "\xfd", 126: "\xfe\x00\x7e", 1 << 16: "\xff\x00\x00\x00\x00\x00\x01\x00\x00"} {
		s, sent := streamFrom(t, "")
		expect.NoError(t, s.send(0, make([]byte, size-1)))
		same(t, sent.String()[:1+len(want)], "\x82"+want)
		same(t, sent.Len(), 1+len(want)+4+size)
	}
}

func TestAForwardDropsThePortsNumberAndEndsAtTheNodesError(t *testing.T) {
	t.Parallel()
	s, _ := streamFrom(t, message(dataChannel, "P\x00")+message(errorChannel, "P\x00")+message(dataChannel, "hello")+message(errorChannel, "reset"))
	var got []byte
	expect.ErrorContains(t, receiveData(s, func(data []byte) error { got = append(got, data...); return nil }), "reset")
	same(t, string(got), "hello")
}

func TestALogIsCutWithinASecond(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	log := "2026-01-01T00:00:00.1Z early\n2026-01-01T00:00:00.6Z  late\n2026-01-01T00:00:01Z no newline"
	expect.NoError(t, copyLinesSince(&got, strings.NewReader(log), time.Date(2026, 1, 1, 0, 0, 0, 5e8, time.UTC)))
	same(t, got.String(), " late\nno newline")
}

func TestAServerOnTheLoopbackAloneIsNoticed(t *testing.T) {
	t.Parallel()
	const loopback, everywhere = "0: 0100007F:0050 00000000:0000 0A\n", "1: 00000000:0050 00000000:0000 0A\n"
	const connected, otherPort = "2: 0201000A:0050 0301000A:8000 01\n", "3: 00000000:0051 00000000:0000 0A\n"
	same(t, onLoopbackOnly(loopback+connected+otherPort, 80), true)
	same(t, onLoopbackOnly(loopback+everywhere, 80), false)
	same(t, onLoopbackOnly(otherPort, 80), false)
}
