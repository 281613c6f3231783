package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
)

// maxLogins is far more than a test needs. It ends the search for a free
// session if the server refuses every one.
const maxLogins = 128

// session is a command that runs on the host, and the ssh client that stands
// for it here. The embedded connection is its standard input and output.
type session struct {
	*net.UnixConn
	stderr *net.UnixConn
	client *exec.Cmd
	wait   func() error // waits for the client, and may be repeated
	login  *login
}

// startSession hands command to the user's shell on the host. If the server
// refuses the session, that shows only when finish is called.
func (l *login) startSession(command string) (*session, error) {
	stdio, theirStdio, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirStdio.Close()
	stderr, theirStderr, err := socketPair()
	if err != nil {
		return nil, errors.Join(err, stdio.Close())
	}
	defer theirStderr.Close()

	client := l.host.client(context.Background(), l.folder, nil, command)
	client.Stdin, client.Stdout, client.Stderr = theirStdio, theirStdio, theirStderr
	if err := client.Start(); err != nil {
		return nil, errors.Join(err, stdio.Close(), stderr.Close())
	}
	return &session{UnixConn: stdio, stderr: stderr, client: client, wait: sync.OnceValue(client.Wait), login: l}, nil
}

// run runs a command on the host with this input, and waits for it to end.
func (l *login) run(ctx context.Context, command string, input ...[]byte) (commandResult, error) {
	s, err := l.startSession(command)
	if err != nil {
		return commandResult{}, err
	}
	return s.finish(ctx, input...)
}

// withFreeSession calls use with each login in turn, until the server does not
// refuse it a session. Waiting for a session to become free could take for
// ever, since the engine's streams last as long as a test likes.
func withFreeSession[T any](ctx context.Context, h *Host, use func(*login) (T, error)) (result T, err error) {
	for number := range maxLogins {
		full := false
		result, err = withLogin(ctx, h, number, func(l *login) (T, error) {
			result, err := use(l)
			full = errors.Is(err, errRefused) && l.hasSessions
			return result, err
		})
		if !full {
			return result, err
		}
	}
	return result, fmt.Errorf("%d logins to %s have no session left; raise MaxSessions in its sshd_config, or allow forwarding", maxLogins, h.name)
}

// Close ends the client, and with it the command's input and output.
func (s *session) Close() error {
	err := errors.Join(s.UnixConn.Close(), s.stderr.Close())
	_ = s.client.Process.Kill() // fails if it has exited already
	_ = s.wait()
	return err
}

// commandResult is what a command on the host printed, and its exit status.
type commandResult struct {
	stdout []byte
	stderr string
	status int
}

func (r commandResult) err() error {
	return errors.New(strings.TrimSuffix(fmt.Sprintf("exit status %d on the engine's host: %s", r.status, r.stderr), ": "))
}

// finish gives the command its input, waits for it to end, and closes the session.
func (s *session) finish(ctx context.Context, input ...[]byte) (commandResult, error) {
	var streams sync.WaitGroup
	defer streams.Wait()
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()

	// The streams' errors are ignored, because the exit status says more.
	buffers := append(net.Buffers{}, input...) // WriteTo empties it, and the caller may try again
	streams.Go(func() {
		_, _ = buffers.WriteTo(s.UnixConn)
		_ = s.CloseWrite()
	})
	printed := make(chan []byte, 1)
	streams.Go(func() {
		text, _ := io.ReadAll(s.stderr)
		printed <- text
	})
	stdout, _ := io.ReadAll(s.UnixConn)
	stderr := string(bytes.TrimSpace(<-printed))

	err := s.wait()
	if ctx.Err() != nil {
		return commandResult{}, context.Cause(ctx)
	}
	status := s.client.ProcessState.ExitCode()
	if status == sshFailed || status < 0 {
		if refused := refusalIn(stderr); refused != nil {
			return commandResult{}, refused
		}
		return commandResult{}, s.login.explain(ctx, fmt.Errorf("%w: %s", err, stderr))
	}
	// The master passes on the status before the last of the output. If it died
	// in between, the output is incomplete.
	if err := s.login.checkAlive(ctx); err != nil {
		return commandResult{}, err
	}
	return commandResult{stdout: stdout, stderr: stderr, status: status}, nil
}
