package kubernetes

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// CopyLogs implements [backend.Backend]. A pod's log does not say which stream a line is
// from, so all of it goes to stdout, or to stderr if stdout is nil.
func (e *Engine) CopyLogs(ctx context.Context, id string, _ bool, o client.ContainerLogsOptions, stdout, stderr io.Writer) error {
	p, err := e.find(ctx, id)
	if err != nil {
		return err
	}
	query := url.Values{"container": {mainContainer}, "follow": {strconv.FormatBool(o.Follow)}}
	if o.Tail != "" {
		query.Set("tailLines", o.Tail)
	}
	var since time.Time
	if o.Since != "" {
		if since, err = time.Parse(time.RFC3339Nano, o.Since); err != nil {
			return err
		}
		// The cluster counts in seconds, so each line's own time is needed too.
		query.Set("sinceTime", since.UTC().Format(time.RFC3339))
		query.Set("timestamps", "true")
	}
	log := &podLog{resumable: o.Tail == "", open: func() (*http.Response, error) {
		return e.api.send(ctx, http.MethodGet, pods+"/"+p.Metadata.Name+"/log", query, nil, nil)
	}}
	defer log.close()
	output := cmp.Or(stdout, stderr, io.Discard)
	if since.IsZero() {
		_, err = io.Copy(output, log)
		return err
	}
	return copyLinesSince(output, log, since)
}

// podLog reads a pod's log. A load balancer cuts a response that has been quiet for a while, so
// after a cut it asks again, and skips what it has read.
type podLog struct {
	open      func() (*http.Response, error)
	resumable bool // every response starts at the same line

	body   io.ReadCloser // nil between responses
	offset int64
}

func (l *podLog) Read(p []byte) (int, error) {
	if l.body == nil {
		reply, err := l.open()
		if err != nil {
			return 0, err
		}
		l.body = reply.Body
		if _, err := io.CopyN(io.Discard, l.body, l.offset); err != nil {
			return 0, errors.New("the log was cut off, and could not be read up to the same place again: " + err.Error())
		}
	}
	n, err := l.body.Read(p)
	l.offset += int64(n)
	if _, reset := errors.AsType[*net.OpError](err); l.resumable && (reset || errors.Is(err, io.ErrUnexpectedEOF)) {
		l.close()
		time.Sleep(100 * time.Millisecond) // in case every response is cut at once
		return n, nil
	}
	return n, err
}

func (l *podLog) close() {
	if l.body != nil {
		_ = l.body.Close() // it was only read
		l.body = nil
	}
}

// copyLinesSince copies the lines whose timestamp is not before since, without that timestamp.
func copyLinesSince(output io.Writer, log io.Reader, since time.Time) error {
	for lines := bufio.NewReader(log); ; {
		line, readErr := lines.ReadString('\n')
		stamp, text, _ := strings.Cut(line, " ")
		if logged, err := time.Parse(time.RFC3339Nano, stamp); err == nil && !logged.Before(since) {
			if _, err := io.WriteString(output, text); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

// terminationLog is a file in every container. The kubelet puts its last 4 kB in the pod's status.
const terminationLog = "/dev/termination-log"

// Attach implements [backend.Backend]. If the caller keeps the two streams apart, a shell sends
// the command's standard error to terminationLog, and only its end is copied. In an image with
// no sh, both streams go to stdout.
func (e *Engine) Attach(ctx context.Context, id string, tty bool, stdout, stderr io.Writer) (drain func() error, err error) {
	d := e.draft(id)
	apart := d != nil && !tty && stdout != stderr
	if apart {
		facts, err := e.describeImage(ctx, d.Config.Image)
		if err != nil {
			return nil, err
		}
		if command := facts.commandOf(d.Config); len(command) > 0 {
			d.command = slices.Concat([]string{"sh", "-c", `exec "$@" 2>>` + terminationLog, "zukhruf"}, command)
		}
	}
	return func() error {
		err := e.awaitPod(ctx, id, (*pod).started)
		if err == nil {
			err = e.CopyLogs(ctx, id, tty, client.ContainerLogsOptions{Follow: true}, cmp.Or(stdout, io.Discard), nil)
		}
		if !apart || stderr == nil {
			return err
		}
		if err == nil {
			_, err = e.AwaitExit(ctx, id, container.WaitConditionNotRunning)()
		}
		_, writeErr := io.WriteString(stderr, e.readTerminationLog(ctx, id))
		return cmp.Or(err, writeErr)
	}, nil
}

// readTerminationLog returns "" if it cannot. It works after ctx has ended, to explain a timeout.
func (e *Engine) readTerminationLog(ctx context.Context, id string) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	p, err := e.find(ctx, id)
	if err != nil {
		return ""
	} else if exit := p.exit(); exit != nil {
		return exit.Message
	}
	text, _ := e.api.shell(ctx, p.Metadata.Name, "tail -c 4096 "+terminationLog)
	return text
}
