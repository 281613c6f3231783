package container

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
)

// Logs implements docker.Container.Logs.
func (c *Container) Logs(ctx context.Context) (string, error) {
	var logs strings.Builder
	err := c.copyLogs(ctx, client.ContainerLogsOptions{}, &logs, &logs)
	return logs.String(), err
}

// FollowLogs implements docker.Container.FollowLogs.
func (c *Container) FollowLogs(ctx context.Context, stdout, stderr io.Writer) error {
	return c.copyLogs(ctx, client.ContainerLogsOptions{Follow: true}, stdout, stderr)
}

func (c *Container) copyLogs(ctx context.Context, o client.ContainerLogsOptions, stdout, stderr io.Writer) error {
	return c.wrapError("reading the logs of", c.engine.CopyLogs(ctx, c.ID, c.tty, o, stdout, stderr))
}

// tail returns the last lines of the container's output. It is used to explain another
// failure, so it ignores its own. since is a time in RFC 3339, or empty for all of the
// output.
func (c *Container) tail(ctx context.Context, since string) string {
	var tail logtail.Buffer
	_ = c.copyLogs(ctx, client.ContainerLogsOptions{Tail: strconv.Itoa(logtail.MaxLines), Since: since}, &tail, &tail)
	return tail.String()
}

// lastOutput returns the tail with a heading, for a failed test's log, or "" if there is
// no output.
func (c *Container) lastOutput(ctx context.Context, since string) string {
	report := logtail.Report(c.describe(), c.tail(ctx, since))
	if cluster := c.engine.Cluster(); cluster != nil {
		if why := cluster.Ending(ctx, c.ID); why != "" {
			return strings.TrimSpace(c.describe() + " has stopped, because " + why + "\n" + report)
		}
	}
	return report
}
