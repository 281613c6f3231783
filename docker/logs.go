package docker

import (
	"context"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// How much of a container's output a failure shows.
const (
	tailLines = 50
	tailBytes = 16 << 10
)

// Logs returns what the container has printed so far, both streams interleaved.
func (c *Container) Logs(ctx context.Context) (string, error) {
	var logs strings.Builder
	err := c.copyLogs(ctx, client.ContainerLogsOptions{}, &logs, &logs)
	return logs.String(), err
}

// FollowLogs copies the container's output, from its beginning, until the
// container exits or ctx ends. A nil writer discards its stream.
func (c *Container) FollowLogs(ctx context.Context, stdout, stderr io.Writer) error {
	return c.copyLogs(ctx, client.ContainerLogsOptions{Follow: true}, stdout, stderr)
}

func (c *Container) copyLogs(ctx context.Context, o client.ContainerLogsOptions, stdout, stderr io.Writer) error {
	o.ShowStdout, o.ShowStderr = true, true
	stream, err := c.engine.API().ContainerLogs(ctx, c.ID, o)
	if err == nil {
		defer stream.Close()
		err = engine.Split(ctx, stream, c.tty, stdout, stderr)
	}
	return c.failed("reading the logs of", err)
}

// tail explains a failure, so it has no error of its own to add. Since is a
// time in RFC 3339, or empty for the container's whole life.
func (c *Container) tail(ctx context.Context, since string) string {
	var tail tailBuffer
	_ = c.copyLogs(ctx, client.ContainerLogsOptions{Tail: strconv.Itoa(tailLines), Since: since}, &tail, &tail)
	return tail.String()
}

// tailBuffer keeps the end of what is written to it.
type tailBuffer struct {
	mu   sync.Mutex
	data []byte
}

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data = append(b.data, p...); len(b.data) > 2*tailBytes {
		b.data = b.data[:copy(b.data, b.data[len(b.data)-tailBytes:])]
	}
	return len(p), nil
}

func (b *tailBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return lastLines(string(b.data))
}

func lastLines(output string) string {
	lines := strings.Split(strings.TrimRight(output[max(len(output)-tailBytes, 0):], "\n"), "\n")
	return strings.Join(lines[max(len(lines)-tailLines, 0):], "\n")
}
