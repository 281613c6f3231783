package emulator

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/moby/moby/api/types"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// attachRequest is an attach request that has passed its checks.
type attachRequest struct {
	*Attachment
	live      *liveState
	container containerRecord
	input     *io.PipeWriter // writes to the program's stdin; nil unless the client asked for a stream
}

func attachContainer(call *service.Call) error {
	keys, err := parseDetachKeys(call.Query().Get("detachKeys"))
	if err != nil {
		return refusal.Invalid("Invalid detach keys (%s) provided", call.Query().Get("detachKeys"))
	}
	var s attachRequest
	err = call.Update(func(tx *service.Tx) (err error) {
		s, err = registerAttachment(call, tx)
		return err
	})
	if status := service.StatusOf(err); status == http.StatusNotFound || status == http.StatusConflict {
		// The real engine has hijacked the connection by this point, so it sends these
		// errors as plain text.
		call.Header().Set("Content-Type", types.MediaTypeRawStream)
		call.WriteHeader(status)
		_, err = io.WriteString(call, err.Error()+"\r\n")
		return err
	} else if err != nil {
		return err
	}
	defer s.live.removeAttachment(s.Attachment)
	defer s.cancel()

	if s.input == nil && call.Request.Header.Get("Upgrade") == "" {
		// The client wants only past output, so an ordinary reply will do.
		call.Header().Set("Content-Type", types.MediaTypeRawStream)
		call.Flush()
		s.send(call, func() {})
		return nil
	}
	var shape AttachOptions
	if s.container.scripted() {
		shape = s.options
	}
	conn, err := upgradeConnection(call, s.raw, shape)
	if err != nil {
		return err
	}
	input := discardedInput
	if s.takesInput(call) {
		input.receive, input.ended = s.receive, s.endInput
		if s.raw {
			input.detachKeys, input.detached = keys, func() { emitLater(call.Instance, s.ContainerID, events.ActionDetach) }
		}
	} else if !s.stdout && !s.stderr {
		s.End()
	}
	s.serve(conn, input)
	return nil
}

// registerAttachment checks the container and registers the attachment in one transaction,
// so that the attachment misses no output if the container starts next.
func registerAttachment(call *service.Call, tx *service.Tx) (s attachRequest, err error) {
	c, err := requestedContainer(call, tx)
	switch {
	case err != nil:
		return s, err
	case c.Status == container.StatePaused:
		return s, refusal.Conflict("container %s is paused, unpause the container before attach", call.Param("id"))
	case c.Status == container.StateRestarting:
		return s, refusal.Conflict("container %s is restarting, wait until the container is running", call.Param("id"))
	case c.scripted():
		if err := checkScriptedAttach(call, c); err != nil {
			return s, err
		}
	}
	live := liveStateOf(tx)
	s = attachRequest{Attachment: live.newAttachment(c.ID), live: live, container: c}
	s.stdout, s.stderr, s.raw = boolParam(call, "stdout"), boolParam(call, "stderr"), c.Config.Tty
	s.scripted = c.scripted()
	s.openUntilExit = c.Config.StdinOnce && !c.Config.Tty && c.running()
	if boolParam(call, "logs") {
		log, _ := logs.Get(tx, c.ID)
		for _, chunk := range log.After(0) {
			s.enqueue(chunk.Stream, chunk.Data)
		}
	}
	if boolParam(call, "stream") {
		s.input = live.addAttachment(s.Attachment)
	} else {
		s.finish()
	}
	c.emit(tx, events.ActionAttach)
	return s, nil
}

func checkScriptedAttach(call *service.Call, c containerRecord) error {
	plain := boolParam(call, "stream") && !boolParam(call, "logs")
	for name := range call.Query() {
		plain = plain && slices.Contains([]string{"stream", "logs", "stdin", "stdout", "stderr"}, name)
	}
	switch {
	case call.Request.Header.Get("Upgrade") != "tcp" || len(call.Body) > 0:
		return refusal.NotModelled("attaching to a scripted container without a TCP upgrade")
	case !plain:
		return refusal.NotModelled("attach mode")
	case c.Config.Tty:
		return refusal.NotModelled("TTY attach")
	}
	return nil
}

func (s attachRequest) takesInput(call *service.Call) bool {
	c := s.container
	return s.input != nil && boolParam(call, "stdin") && c.Config.OpenStdin && (!c.StdinClosed || !c.running())
}

func (s attachRequest) receive(data []byte) {
	if s.container.scripted() {
		s.bufferStdin(data)
	} else {
		_, _ = s.input.Write(data) // input that arrives after the exit is discarded
	}
}

// endInput is called when the client's input ends. With StdinOnce, it closes
// the container's stdin. Otherwise it ends this attachment, and stdin stays
// open for the next client.
func (s attachRequest) endInput() {
	if c := s.container; !c.Config.StdinOnce || c.Config.Tty {
		s.finish()
		return
	}
	_ = s.live.instance.Update(func(tx *service.Tx) error { // fails only if the instance has ended
		if c, ok := containers.Get(tx, s.ContainerID); ok && c.Exits == s.container.Exits && !s.Closed() {
			c.StdinClosed = true
			c.save(tx)
			tx.Accept()
		}
		return nil
	})
	_ = s.input.Close()
}

// upgradeConnection hijacks the connection, and writes the status line and headers that
// the engine sends before a stream.
func upgradeConnection(call *service.Call, terminal bool, shape AttachOptions) (*service.Conn, error) {
	status, head := http.StatusOK, "HTTP/1.1 200 OK\r\nContent-Type: "+types.MediaTypeRawStream+"\r\n"
	if call.Request.Header.Get("Upgrade") != "" {
		status = http.StatusSwitchingProtocols
		head = "HTTP/1.1 101 UPGRADED\r\nContent-Type: " + streamType(terminal) + "\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
	}
	reply := bytes.NewBufferString(head)
	_ = call.Header().Write(reply) // a bytes.Buffer cannot fail
	reply.WriteString("\r\n")
	conn, err := call.Hijack(status)
	if err != nil {
		return nil, err
	}
	if size := shape.HandshakeChunkBytes; size > 0 {
		early := reply.Next((reply.Len() - 1) / size * size)
		err = writeChunks(conn, size, nil, early)
	}
	return conn, errors.Join(err, writeAndEndRead(conn.Conn, slices.Concat(reply.Bytes(), shape.InitialStreamBytes)))
}
