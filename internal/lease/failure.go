package lease

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

const (
	// exitPatience is how long the engine may take to report an exit that the
	// server's clients have already seen.
	exitPatience = 10 * time.Second
	// searchedLines is how much of a shared server's log is searched for one test's lines.
	searchedLines = "5000"
)

// watchExit follows a shared server until the shift ends. A server that exits
// removes itself with its log, so what explains the exit must be collected before.
func (sh *shift) watchExit() {
	if sh.existing() {
		return
	}
	id := sh.base.ContainerID
	sh.background.Go(func() {
		exit := sh.engine.AwaitExit(sh.ctx, id, container.WaitConditionNotRunning)
		var output engine.Tail
		_ = sh.engine.CopyLogs(sh.ctx, id, false, client.ContainerLogsOptions{Follow: true, Tail: "20"}, &output, &output) // the exit is reported without it
		if code, err := exit(); err == nil {
			sh.exited(fmt.Errorf("the shared %s server %.12s has stopped: %w", sh.dialect.Name, id, sh.engine.ExitError(sh.ctx, id, code, output.String())))
		}
	})
}

// explainExit returns why the shared server has exited, or nil if it runs.
func (sh *shift) explainExit(ctx context.Context) error {
	if sh.existing() {
		return nil
	}
	if sh.running.Err() == nil {
		ctx, cancel := context.WithTimeout(ctx, exitPatience)
		defer cancel()
		if _, err := sh.admin.Alive(ctx, sh.owner); err == nil || sh.dialect.refused(err) {
			return nil
		}
		select {
		case <-sh.running.Done():
		case <-ctx.Done():
		}
	}
	return context.Cause(sh.running)
}

// full matches what the servers say when they have no room left.
var full = regexp.MustCompile(`(?i)no space left on device|disk (is )?full|table .* is full|out of memory|memory limit.* exceeded`)

const fullAdvice = "the server is full: it keeps its databases in memory, and Options.Memory gives it more"

// explainFailure returns what the shared server can tell a test that has
// failed: that it has stopped or is full, and its log's lines about this database.
func (l *loan) explainFailure(ctx context.Context) string {
	sh := l.shift
	if sh.existing() {
		return ""
	}
	defer sh.keepAwake(ctx)()
	if err := sh.explainExit(ctx); err != nil {
		return err.Error()
	}
	return logReport(ctx, sh.engine, sh.base.ContainerID, l.Name, l.began)
}

// logReport returns what a shared server's log has said of a database since a
// time, and whether the server has been full.
func logReport(ctx context.Context, e *engine.Engine, serverID, database string, since time.Time) string {
	var log strings.Builder
	recent := client.ContainerLogsOptions{Since: since.Format(time.RFC3339Nano), Tail: searchedLines}
	_ = e.CopyLogs(ctx, serverID, false, recent, &log, &log) // the test has failed anyway
	var report []string
	if own := linesAbout(log.String(), database); own != "" {
		report = append(report, fmt.Sprintf("the server's log for database %s:\n%s", database, engine.LastLines(own)))
	}
	if full.MatchString(log.String()) {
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
