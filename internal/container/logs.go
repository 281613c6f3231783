package container

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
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
	return c.failed("reading the logs of", c.engine.CopyLogs(ctx, c.ID, c.tty, o, stdout, stderr))
}

// tail explains a failure, so it has no error of its own to add. Since is a
// time in RFC 3339, or empty for the container's whole life.
func (c *Container) tail(ctx context.Context, since string) string {
	var tail engine.Tail
	_ = c.copyLogs(ctx, client.ContainerLogsOptions{Tail: strconv.Itoa(engine.TailLines), Since: since}, &tail, &tail)
	return tail.String()
}

// lastOutput is the tail with a heading, for a failed test. It is empty if the tail is.
func (c *Container) lastOutput(ctx context.Context, since string) string {
	tail := c.tail(ctx, since)
	if tail == "" {
		return ""
	}
	return "the last output of " + c.describe() + ":\n" + tail
}
