package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"sync"
)

// maxLogins is far more than a test needs, and stops a server that refuses every session.
const maxLogins = 128

// session is a command on the host. The embedded connection is its standard
// input and output.
type session struct {
	*net.UnixConn
	stderr  *net.UnixConn
	control control
	login   *login
}

// session starts a command, which the user's shell on the host reads.
func (l *login) session(ctx context.Context, command string) (*session, error) {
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
	// No terminal, X11, agent or subsystem, and no escape character.
	m := request(newSession).text("").numbers(0, 0, 0, 0, math.MaxUint32).text("").text(command)
	c, err := l.open(ctx, m, theirStdio, theirStdio, theirStderr)
	if err != nil {
		return nil, errors.Join(err, stdio.Close(), stderr.Close())
	}
	return &session{UnixConn: stdio, stderr: stderr, control: c, login: l}, nil
}

// session starts a command on the first login that has room for it. Waiting for
// room could wait for ever, since the engine's streams last as long as a test likes.
func (h *Host) session(ctx context.Context, command string) (*session, error) {
	for number := range maxLogins {
		full := false
		s, err := using(ctx, h, number, func(l *login) (*session, error) {
			s, err := l.session(ctx, command)
			full = errors.Is(err, errRefused) && l.hasSessions
			return s, err
		})
		if !full {
			return s, err
		}
	}
	return nil, fmt.Errorf("%d logins to %s have no session left; raise MaxSessions in its sshd_config, or allow forwarding", maxLogins, h.name)
}

// Close also ends the command's input and output, as the death of this process would.
func (s *session) Close() error {
	return errors.Join(s.UnixConn.Close(), s.stderr.Close(), s.control.Close())
}

// outcome is how a command ended.
type outcome struct {
	stdout []byte
	stderr string
	status int
}

func (o outcome) err() error {
	return errors.New(strings.TrimSuffix(fmt.Sprintf("exit status %d on the engine's host: %s", o.status, o.stderr), ": "))
}

// finish gives the command its input, waits for it to end, and closes the session.
func (s *session) finish(ctx context.Context, input ...[]byte) (outcome, error) {
	var streams sync.WaitGroup
	defer streams.Wait()
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	// A stream that breaks is explained by the exit status, or by the lack of one.
	streams.Go(func() {
		_, _ = (*net.Buffers)(&input).WriteTo(s.UnixConn)
		_ = s.CloseWrite()
	})
	stderr := make(chan []byte, 1)
	streams.Go(func() {
		printed, _ := io.ReadAll(s.stderr)
		stderr <- printed
	})
	stdout, _ := io.ReadAll(s.UnixConn)
	printed := string(bytes.TrimSpace(<-stderr))
	exit, err := s.control.receive()
	if err == nil && exit.number(0) != replyExit {
		err = fmt.Errorf("message %#x in place of an exit status", exit.number(0))
	}
	if err != nil {
		return outcome{}, s.login.explain(ctx, fmt.Errorf("the command gave no exit status: %w", err))
	}
	// The status can overtake the output, which is whole only if ssh outlived it.
	if err := s.login.tell(ctx, request(aliveCheck)); err != nil {
		return outcome{}, err
	}
	return outcome{stdout: stdout, stderr: printed, status: int(exit.number(2))}, nil
}

// quote makes s one word of a POSIX shell.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
