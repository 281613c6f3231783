package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/containerd/errdefs"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
)

// execProtocol is the first in which a command's input can be closed. It needs Kubernetes 1.30.
const execProtocol = "v5.channel.k8s.io"

// The channels of execProtocol.
const (
	stdinChannel = iota
	stdoutChannel
	stderrChannel
	outcomeChannel
	resizeChannel
	closeChannel = 255 // its message names the channel to close
)

// Exec implements [backend.Backend]. Kubernetes gives a command no variables or folder of its
// own, so those need sh in the image.
func (e *Engine) Exec(ctx context.Context, id string, c backend.Command) (wait func() (int, error), err error) {
	if c.User != "" {
		return nil, Unsupported("running a command as another user than the container's")
	}
	p, err := e.findRunning(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(c.Env) > 0 || c.Dir != "" {
		const script = `cd -- "$1" && shift && while [ "$1" != -- ]; do export "$1" && shift || exit; done && shift && exec "$@"`
		c.Args = slices.Concat([]string{"sh", "-c", script, "zukhruf", cmp.Or(c.Dir, ".")}, c.Env, []string{"--"}, c.Args)
	}
	return e.api.exec(ctx, p.Metadata.Name, c)
}

// Spawn implements [backend.Backend].
func (e *Engine) Spawn(ctx context.Context, id string, args []string) error {
	p, err := e.findRunning(ctx, id)
	if err == nil {
		_, err = e.api.shell(ctx, p.Metadata.Name, `"$@" </dev/null >/dev/null 2>&1 &`, args...)
	}
	return err
}

// exec starts a command in a pod's main container, as [backend.Backend.Exec] does.
func (a *api) exec(ctx context.Context, podName string, c backend.Command) (wait func() (int, error), err error) {
	tty := c.TerminalSize != nil
	s, err := a.openStream(ctx, pods+"/"+podName+"/exec", url.Values{
		"container": {mainContainer}, "command": c.Args, "tty": {strconv.FormatBool(tty)},
		"stdin": {strconv.FormatBool(c.Stdin != nil)}, "stdout": {"true"}, "stderr": {strconv.FormatBool(!tty)},
	}, execProtocol)
	if err != nil {
		return nil, err
	}
	inputFailed := make(chan error, 1)
	if c.Stdin != nil {
		go func() {
			backend.CopyInput(channelWriter{s, stdinChannel}, c.Stdin, inputFailed)
			_ = s.send(closeChannel, []byte{stdinChannel}) // the command may have ended
		}()
	}
	return func() (int, error) {
		running, ended := context.WithCancel(ctx)
		defer ended()
		context.AfterFunc(running, s.close)
		if tty {
			go followSize(running, s, c.TerminalSize)
		}
		code, err := copyOutput(s, cmp.Or(c.Stdout, io.Discard), cmp.Or(c.Stderr, io.Discard))
		select {
		case err := <-inputFailed:
			return -1, fmt.Errorf("reading the command's input: %w", err)
		default:
		}
		if err != nil {
			return -1, cmp.Or(ctx.Err(), err)
		}
		return code, nil
	}, nil
}

// followSize keeps the command's terminal at the size that size returns.
func followSize(ctx context.Context, s *stream, size func() (rows, columns uint)) {
	for sent := ""; ctx.Err() == nil; _ = pause(ctx, 200*time.Millisecond) {
		rows, columns := size()
		if want := fmt.Sprintf(`{"Height":%d,"Width":%d}`, rows, columns); want != sent && s.send(resizeChannel, []byte(want)) == nil {
			sent = want
		}
	}
}

// copyOutput copies a command's output until it ends, and returns its exit code.
func copyOutput(s *stream, stdout, stderr io.Writer) (int, error) {
	var outcome bytes.Buffer
	writers := map[byte]io.Writer{stdoutChannel: stdout, stderrChannel: stderr, outcomeChannel: &outcome}
	for !json.Valid(outcome.Bytes()) {
		channel, data, err := s.receive()
		if err != nil {
			return -1, fmt.Errorf("the connection ended before the command did: %w", err)
		}
		if _, err := cmp.Or(writers[channel], io.Discard).Write(data); err != nil {
			return -1, err
		}
	}
	var result status
	if err := json.Unmarshal(outcome.Bytes(), &result); err != nil || result.Status == "Success" {
		return 0, err
	}
	for _, cause := range result.Details.Causes {
		if cause.Reason == "ExitCode" {
			return strconv.Atoi(cause.Message)
		}
	}
	return -1, errors.New(result.Message)
}

// run runs a command to its end. An exit code other than 0 is an error, with what the command
// printed on its standard error.
func (a *api) run(ctx context.Context, podName string, c backend.Command) error {
	var stderr bytes.Buffer
	c.Stderr = &stderr
	wait, err := a.exec(ctx, podName, c)
	if err != nil {
		return err
	}
	code, err := wait()
	const killed = 128 + 9
	switch {
	case err != nil || code == 0:
		return err
	case code == killed:
		return fmt.Errorf("%s was killed in the container, which has exited or run out of memory", c.Args[0])
	}
	return fmt.Errorf("%s exited with code %d: %s", c.Args[0], code, bytes.TrimSpace(stderr.Bytes()))
}

// shell runs a script with args as $1 and so on, and returns its standard output.
func (a *api) shell(ctx context.Context, podName, script string, args ...string) (string, error) {
	var stdout bytes.Buffer
	err := a.run(ctx, podName, backend.Command{Args: append([]string{"sh", "-c", script, "zukhruf"}, args...), Stdout: &stdout})
	return stdout.String(), err
}

// Unsupported returns the error for something that a cluster cannot do.
func Unsupported(what string) error {
	return errdefs.ErrNotImplemented.WithMessage(what + " is not possible on Kubernetes")
}
