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

// attaching is an attach request that has been admitted.
type attaching struct {
	*Attachment
	engine    *engine
	container containerRecord
	input     *io.PipeWriter // a program's stdin
}

func attachContainer(call *service.Call) error {
	if err := refuseParameters(call, "attach", "detachKeys"); err != nil {
		return err
	}
	var s attaching
	err := call.Update(func(tx *service.Tx) (err error) {
		s, err = admit(call, tx)
		return err
	})
	if status := service.StatusOf(err); status == http.StatusNotFound || status == http.StatusConflict {
		// The engine has taken over the connection by now, and writes no JSON.
		call.Header().Set("Content-Type", types.MediaTypeRawStream)
		call.WriteHeader(status)
		_, err = io.WriteString(call, err.Error()+"\r\n")
		return err
	} else if err != nil {
		return err
	}
	defer s.engine.detach(s.Attachment)
	defer s.cancel()

	if s.input == nil && call.Request.Header.Get("Upgrade") == "" {
		// A replay with no stream needs no connection of its own.
		call.Header().Set("Content-Type", types.MediaTypeRawStream)
		call.Flush()
		s.send(call)
		return nil
	}
	var shape AttachOptions
	if s.container.scripted() {
		shape = s.options
	}
	conn, err := handshake(call, s.raw, shape)
	if err != nil {
		return err
	}
	receive, eof := func([]byte) {}, func() {}
	if s.takesInput(call) {
		receive, eof = s.receive, s.endInput
	} else if !s.stdout && !s.stderr {
		s.End()
	}
	s.serve(conn, receive, eof)
	return nil
}

// admit registers the attachment in the transaction that checks the container,
// so that it misses no output of a start that follows.
func admit(call *service.Call, tx *service.Tx) (s attaching, err error) {
	c, err := target(call, tx)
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
	e := engineOf(tx)
	s = attaching{Attachment: e.newAttachment(c.ID), engine: e, container: c}
	s.stdout, s.stderr, s.raw = flag(call, "stdout"), flag(call, "stderr"), c.Config.Tty
	s.outlastsOutput = c.Config.StdinOnce && !c.Config.Tty && c.running()
	if flag(call, "logs") {
		log, _ := logs.Get(tx, c.ID)
		for _, chunk := range log.After(0) {
			s.enqueue(chunk.Stream, chunk.Data)
		}
	}
	if flag(call, "stream") {
		s.input = e.attach(s.Attachment)
	} else {
		s.finish()
	}
	c.emit(tx, events.ActionAttach)
	return s, nil
}

func checkScriptedAttach(call *service.Call, c containerRecord) error {
	plain := flag(call, "stream") && !flag(call, "logs")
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

func (s attaching) takesInput(call *service.Call) bool {
	c := s.container
	return s.input != nil && flag(call, "stdin") && c.Config.OpenStdin && (!c.StdinClosed || !c.running())
}

func (s attaching) receive(data []byte) {
	if s.container.scripted() {
		s.keepStdin(data)
	} else {
		_, _ = s.input.Write(data) // input after the exit goes nowhere
	}
}

// endInput closes the container's stdin if it has StdinOnce, and otherwise
// ends this attachment and leaves stdin for the next.
func (s attaching) endInput() {
	if c := s.container; !c.Config.StdinOnce || c.Config.Tty {
		s.finish()
		return
	}
	_ = s.engine.in.Update(func(tx *service.Tx) error { // fails only if the instance has ended
		if c, ok := containers.Get(tx, s.ContainerID); ok && c.Exits == s.container.Exits && !s.Closed() {
			c.StdinClosed = true
			c.save(tx)
			tx.Accept()
		}
		return nil
	})
	_ = s.input.Close()
}

// handshake takes over the connection and writes the engine's reply.
func handshake(call *service.Call, terminal bool, shape AttachOptions) (*service.Conn, error) {
	status, head := http.StatusOK, "HTTP/1.1 200 OK\r\nContent-Type: "+types.MediaTypeRawStream+"\r\n"
	if call.Request.Header.Get("Upgrade") != "" {
		status = http.StatusSwitchingProtocols
		head = "HTTP/1.1 101 UPGRADED\r\nContent-Type: " + streamType(terminal) + "\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
	}
	reply := bytes.NewBufferString(head)
	_ = call.Header().Write(reply) // a buffer takes all
	reply.WriteString("\r\n")
	conn, err := call.Hijack(status)
	if err != nil {
		return nil, err
	}
	if size := shape.HandshakeChunkBytes; size > 0 {
		early := reply.Next((reply.Len() - 1) / size * size)
		err = writeChunks(conn, size, nil, early)
	}
	_, lastErr := conn.Write(slices.Concat(reply.Bytes(), shape.InitialStreamBytes))
	return conn, errors.Join(err, lastErr)
}
