package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// recordOutput appends the server's output to the log, until it ends. Each line starts with
// the time in Unix nanoseconds and a space.
func recordOutput(log *os.File, output io.Reader) {
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		if line != "" { // a full disk must not stop the server, so the error is dropped
			_, _ = fmt.Fprintf(log, "%d %s\n", time.Now().UnixNano(), strings.TrimSuffix(line, "\n"))
		}
		if err != nil {
			return
		}
	}
}

// Attach implements [backend.Backend].
func (e *Engine) Attach(ctx context.Context, id string, _ bool, stdout, _ io.Writer) (drain func() error, err error) {
	return e.openLog(ctx, id, client.ContainerLogsOptions{Follow: true}, stdout)
}

// CopyLogs implements [backend.Backend]. Of the options, it reads Since, Tail and Follow.
// A local server's standard error is part of its standard output.
func (e *Engine) CopyLogs(ctx context.Context, id string, _ bool, o client.ContainerLogsOptions, stdout, _ io.Writer) error {
	drain, err := e.openLog(ctx, id, o, stdout)
	if err != nil {
		return err
	}
	return drain()
}

func (e *Engine) openLog(ctx context.Context, id string, o client.ContainerLogsOptions, output io.Writer) (drain func() error, err error) {
	log := logReader{output: output}
	if o.Since != "" {
		if log.since, err = time.Parse(time.RFC3339Nano, o.Since); err != nil {
			return nil, err
		}
	}
	tail, err := strconv.Atoi(o.Tail)
	if err != nil { // as for "" and "all"
		tail = -1
	}
	s, file, err := e.openFile(id, logFile)
	if err != nil {
		return nil, err
	}
	log.file = bufio.NewReader(file)
	return func() error {
		defer file.Close()
		copyErr := log.copyNew(tail)
		if copyErr != nil || !o.Follow {
			return copyErr
		}
		err := s.awaitState(ctx, func(state container.ContainerState) bool {
			copyErr = log.copyNew(-1)
			return copyErr != nil || exited(state)
		})
		return errors.Join(err, copyErr)
	}, nil
}

// logReader reads a log that may still be growing.
type logReader struct {
	file    *bufio.Reader
	partial string // the start of a line whose end has not been written yet
	since   time.Time
	output  io.Writer // or nil
}

// copyNew copies the lines that it has not seen before. Unless tail is negative, it copies
// only that many of the last ones.
func (l *logReader) copyNew(tail int) error {
	var lines []string
	for {
		text, err := l.file.ReadString('\n')
		if l.partial += text; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if lines, l.partial = append(lines, l.partial), ""; tail >= 0 && len(lines) > tail {
			lines = lines[1:]
		}
	}
	for _, line := range lines {
		stamp, text, _ := strings.Cut(line, " ")
		nanoseconds, _ := strconv.ParseInt(stamp, 10, 64) // a damaged line counts as an old one
		if l.output != nil && !time.Unix(0, nanoseconds).Before(l.since) {
			if _, err := io.WriteString(l.output, text); err != nil {
				return err
			}
		}
	}
	return nil
}
