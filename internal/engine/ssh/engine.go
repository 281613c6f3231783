package ssh

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

// setupTimeout limits the steps that no caller's context ends: preparing a new
// login, stopping an orphaned one, and collecting the output of a failed
// dial-stdio.
const setupTimeout = 10 * time.Second

// socketLine finds the engine's socket in the output of "docker context
// inspect", among whatever the user's shell prints as it starts.
var socketLine = regexp.MustCompile(`(?m)^unix://(/.+)$`)

// escapePath protects a socket's path in a forward, where ssh splits at colons
// and expands %d and ${NAME}.
var escapePath = strings.NewReplacer(`\`, `\\`, ":", `\:`, "%", "%%", "{", `\{`)

// DialEngine connects to the API of the engine that docker selects on the host.
// It uses a forwarded socket, which costs neither a session nor a process.
// Where the server forbids that, it runs "docker system dial-stdio" on the
// host, as the Docker CLI does.
func (h *Host) DialEngine(ctx context.Context) (net.Conn, error) {
	conn, err := withLogin(ctx, h, 0, func(l *login) (*net.UnixConn, error) {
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
		command = "docker " + shell.Quote("--host=unix://"+h.socket) + " system dial-stdio"
	}
	return withFreeSession(ctx, h, func(l *login) (net.Conn, error) { return l.dialStdio(ctx, command) })
}

// dialStdio starts a command whose input and output are a connection to the
// engine. It pings the engine first, so that a refused session or a failed
// command is reported here and not as a broken request later.
func (l *login) dialStdio(ctx context.Context, command string) (net.Conn, error) {
	s, err := l.startSession(command)
	if err != nil {
		return nil, err
	}
	pingErr := ping(ctx, s.UnixConn)
	if pingErr == nil {
		return s, nil
	}
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	result, err := s.finish(ctx)
	switch {
	case err != nil:
		return nil, err
	case result.status != 0:
		return nil, fmt.Errorf("%s: %w", command, result.err())
	}
	return nil, fmt.Errorf("%s: %w", command, pingErr)
}

// forwardEngine forwards the engine's socket through a new login, and sets
// l.engineSocket if that works. It reports no error: DialEngine then falls back
// to dial-stdio, which either works or explains the problem.
func (h *Host) forwardEngine(ctx context.Context, l *login) {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	// A command is run even if the URL names the socket: until its first one, sshd
	// leaves Nagle's algorithm on, which adds 40 ms to many replies.
	remote, command := h.socket, "true"
	if remote == "" {
		command = "docker context inspect --format '{{.Endpoints.docker.Host}}'"
	}
	if result, err := l.run(ctx, command); err == nil {
		l.hasSessions = true
		if found := socketLine.FindSubmatch(result.stdout); remote == "" && found != nil {
			remote = string(found[1])
		}
	}
	local := l.folder.path(engineFile)
	if remote == "" || l.control(ctx, "forward", route{localForward, local + ":" + escapePath.Replace(remote)}) != nil {
		return
	}
	conn, err := l.dial(ctx, local)
	if err != nil {
		return
	}
	defer conn.Close()
	if ping(ctx, conn) == nil {
		l.engineSocket = local
		l.mayForward.Store(true) // an sshd that forbids forwarding ports forbids sockets too
	}
}

// PingEngine returns nil if an HTTP server answers where the engine should.
func (h *Host) PingEngine(ctx context.Context) error {
	conn, err := h.DialEngine(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return ping(ctx, conn)
}

// ping returns nil for a reply of any status, and conn can then carry another
// request. It closes conn if ctx ends first.
func ping(ctx context.Context, conn net.Conn) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, _ = io.WriteString(conn, "GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n") // if it fails, so does the read
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err == nil {
		err = reply.Body.Close() // which reads the rest of it
	}
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}
