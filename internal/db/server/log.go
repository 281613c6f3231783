package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
)

// searchedLines is how much of a shared server's log is searched for one test's lines.
const searchedLines = "5000"

// logPatience is how long a line may take from a server to the engine's copy of its log. A
// server that logs to a file makes each failed test wait that long.
const logPatience = 2 * time.Second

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

// readLog returns what a shared server has logged since the given time. If marker is not
// empty, it waits a moment for that to show.
func readLog(ctx context.Context, e *engine.Engine, serverID string, since time.Time, marker string) string {
	var log strings.Builder
	recent := client.ContainerLogsOptions{Since: since.Format(time.RFC3339Nano), Tail: searchedLines}
	// Errors are ignored, since the test has failed anyway. The time limit does not cut a read short.
	_ = async.Timebox(ctx, func(context.Context) error {
		log.Reset()
		if e.CopyLogs(ctx, serverID, false, recent, &log, &log) == nil && !strings.Contains(log.String(), marker) {
			return errors.New("the log lacks the marker")
		}
		return nil
	}, async.Options{Timeout: logPatience, Interval: 5 * time.Millisecond, Backoff: 2})
	return log.String()
}

// markLog makes the server log a marker and returns it, or returns "" if it cannot.
//
// On a busy machine, a client gets its error before the engine has the line about it. Once
// the engine has the marker, it has all earlier lines too.
func (h *Hold) markLog(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	marker := "zukhruf marker " + rand.Text()
	if h.WriteLog == nil || h.WriteLog(ctx, marker) != nil {
		return ""
	}
	return marker
}

// logReport returns the lines of a log that are about a database. It adds advice if the log
// shows that the server was full.
func logReport(log, noun, database string) string {
	var report []string
	if own := linesAbout(log, database); own != "" {
		report = append(report, fmt.Sprintf("the server's log for %s %s:\n%s", noun, database, logtail.LastLines(own)))
	}
	if fullMessage.MatchString(log) {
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
