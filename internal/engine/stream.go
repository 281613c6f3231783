package engine

import (
	"context"
	"io"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
)

// Attach implements [backend.Backend].
func (d dockerBackend) Attach(ctx context.Context, id string, tty bool, stdout, stderr io.Writer) (func() error, error) {
	stream, err := d.ContainerAttach(ctx, id, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	return func() error { return drain(ctx, &stream.HijackedResponse, tty, stdout, stderr) }, err
}

// drain copies an attached stream to stdout and stderr until it or ctx ends, and closes
// it.
func drain(ctx context.Context, stream *client.HijackedResponse, tty bool, stdout, stderr io.Writer) error {
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	return demultiplex(ctx, stream.Reader, tty, stdout, stderr)
}

// demultiplex copies a stream of the engine's frames to the two outputs, either of which
// may be nil. A terminal's stream has no frames, and is all standard output.
func demultiplex(ctx context.Context, stream io.Reader, tty bool, stdout, stderr io.Writer) (err error) {
	if tty {
		_, err = io.Copy(orDiscard(stdout), stream)
	} else {
		_, err = stdcopy.StdCopy(orDiscard(stdout), orDiscard(stderr), stream)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// CopyLogs implements [backend.Backend].
func (d dockerBackend) CopyLogs(ctx context.Context, id string, tty bool, o client.ContainerLogsOptions, stdout, stderr io.Writer) error {
	o.ShowStdout, o.ShowStderr = true, true
	stream, err := d.ContainerLogs(ctx, id, o)
	if err != nil {
		return err
	}
	defer stream.Close()
	return demultiplex(ctx, stream, tty, stdout, stderr)
}
