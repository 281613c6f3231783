package ssh

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"time"
)

// surveyTimeout bounds the search for the engine's socket, and the wait for the
// last words of a docker that has hung up.
const surveyTimeout = 10 * time.Second

// socketLine passes over whatever the user's shell prints as it starts.
var socketLine = regexp.MustCompile(`(?m)^unix://(/.+)$`)

// DialEngine connects to the API of the engine that docker selects on the host.
// It uses a forwarded socket, which costs neither a session nor a process. Where
// the server forbids that, it does as the Docker CLI does.
func (h *Host) DialEngine(ctx context.Context) (net.Conn, error) {
	conn, err := using(ctx, h, 0, func(l *login) (*net.UnixConn, error) {
		if l.engineSocket == "" {
			return nil, nil
		}
		return l.dial(ctx, l.engineSocket)
	})
	if err != nil {
		return nil, err
	} else if conn != nil {
		return conn, nil
	}
	command := "docker system dial-stdio"
	if h.socket != "" {
		command = "docker " + quote("--host=unix://"+h.socket) + " system dial-stdio"
	}
	s, err := h.session(ctx, command)
	if err != nil {
		return nil, err
	}
	return &engineSession{Conn: s, session: s, command: command}, nil
}

// forwardEngine finds out what a new login can do. Whatever goes wrong leaves
// it without an engineSocket, and dial-stdio then works or says why not.
func (h *Host) forwardEngine(ctx context.Context, l *login) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	// A command is run even if the URL names the socket: until its first one, sshd
	// leaves Nagle's algorithm on, which adds 40 ms to many replies.
	remote, command := h.socket, "true"
	if remote == "" {
		command = "docker context inspect --format '{{.Endpoints.docker.Host}}'"
	}
	if s, err := l.session(ctx, command); err == nil {
		l.hasSessions = true
		said, _ := s.finish(ctx)
		if found := socketLine.FindSubmatch(said.stdout); remote == "" && found != nil {
			remote = string(found[1])
		}
	}
	local := l.folder.path(engineFile)
	route := route{localForward, address{local, socketPort}, address{remote, socketPort}}
	if remote == "" || l.tell(ctx, route.message(openForward)) != nil {
		return
	}
	if conn, err := l.dial(ctx, local); err == nil && ping(ctx, conn) == nil {
		l.engineSocket = local
		l.mayForward.Store(true) // what forbids ports in sshd forbids sockets too
	}
}

// PingEngine returns nil if anything answers where the engine should.
func (h *Host) PingEngine(ctx context.Context) error {
	conn, err := h.DialEngine(ctx)
	if err != nil {
		return err
	}
	return ping(ctx, conn)
}

// ping closes conn.
func ping(ctx context.Context, conn net.Conn) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = io.WriteString(conn, "GET /_ping HTTP/1.1\r\nHost: docker\r\nConnection: close\r\n\r\n") // the read fails too
	_, err := conn.Read(make([]byte, 1024))
	return err
}

// engineSession is a connection through dial-stdio. It embeds the interface, so
// that no shortcut of the socket's goes around Read.
type engineSession struct {
	net.Conn
	session  *session
	command  string
	answered bool
}

func (c *engineSession) CloseWrite() error { return c.session.CloseWrite() }

// Read explains a connection that ends before its first byte.
func (c *engineSession) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.answered = c.answered || n > 0
	if err == nil || c.answered || !hungUp(err) {
		return n, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	said, finishErr := c.session.finish(ctx)
	switch {
	case finishErr != nil:
		return 0, finishErr
	case said.status != 0:
		return 0, fmt.Errorf("%s: %w", c.command, said.err())
	}
	return 0, err
}
