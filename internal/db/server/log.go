package server

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
)

// searchedLines is how much of a shared server's log is searched for one test's lines.
const searchedLines = "5000"

// fullMessage matches the errors of a server that has run out of disk or
// memory.
var fullMessage = regexp.MustCompile(`(?i)no space left on device|disk (is )?full|table .* is full|out of memory|memory limit.* exceeded`)

const fullAdvice = "the server is full: it keeps its databases in memory, and Options.Memory gives it more" +
	" (for a local server, " + local.DirVariable + " moves them to a disk)"

// ExplainFull adds advice to an error that says that the server has no room left.
func ExplainFull(err error) error {
	if err != nil && fullMessage.MatchString(err.Error()) {
		return fmt.Errorf("%w\n%s", err, fullAdvice)
	}
	return err
}

// logReport returns the lines that a shared server has logged about a database
// since the given time. It adds advice if the log shows that the server was
// full.
func logReport(ctx context.Context, e *engine.Engine, serverID, noun, database string, since time.Time) string {
	var log strings.Builder
	recent := client.ContainerLogsOptions{Since: since.Format(time.RFC3339Nano), Tail: searchedLines}
	_ = e.CopyLogs(ctx, serverID, false, recent, &log, &log) // the test has failed anyway
	var report []string
	if own := linesAbout(log.String(), database); own != "" {
		report = append(report, fmt.Sprintf("the server's log for %s %s:\n%s", noun, database, logtail.LastLines(own)))
	}
	if fullMessage.MatchString(log.String()) {
		report = append(report, fullAdvice)
	}
	return strings.Join(report, "\n")
}

// linesAbout returns the lines that name a database, with the indented ones that continue them.
func linesAbout(log, name string) string {
	var own strings.Builder
	taking := false
	for line := range strings.Lines(log) {
		if taking = strings.Contains(line, name) || taking && line[0] == '\t'; taking {
			own.WriteString(line)
		}
	}
	return own.String()
}
