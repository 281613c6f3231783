package container

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
)

// probeTimeout keeps one request that hangs from using up the whole wait.
const probeTimeout = 5 * time.Second

// Check mirrors docker.Check.
type Check func(context.Context, *Service) error

// ReadyHTTP implements docker.ReadyHTTP.
func ReadyHTTP(path string) Check {
	return func(ctx context.Context, s *Service) error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Addr()+"/"+strings.TrimPrefix(path, "/"), nil)
		if err != nil {
			return async.Permanent(err)
		}
		// No proxy from the environment, and no connection left open.
		reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return fmt.Errorf("GET %s: %w", request.URL, err)
		}
		defer reply.Body.Close()
		if reply.StatusCode >= http.StatusBadRequest {
			body, _ := io.ReadAll(io.LimitReader(reply.Body, 200)) // only for the message
			return fmt.Errorf("GET %s: %s %q", request.URL, reply.Status, body)
		}
		return nil
	}
}

// ReadyLog implements docker.ReadyLog.
func ReadyLog(pattern string) Check {
	expression, err := regexp.Compile(pattern)
	return func(ctx context.Context, s *Service) error {
		if err != nil {
			return async.Permanent(fmt.Errorf("ReadyLog: %w", err))
		}
		logs := client.ContainerLogsOptions{Follow: true}
		// Read from the end of the previous start. StartedAt will not do, because some
		// engines set it after the first lines are logged.
		if finished, _ := time.Parse(time.RFC3339Nano, s.currentBoot().FinishedAt); finished.Year() > 1 {
			logs.Since = finished.Add(time.Nanosecond).Format(time.RFC3339Nano)
		}
		err := s.copyLogs(ctx, logs, &lineMatcher{pattern: expression}, &lineMatcher{pattern: expression})
		if errors.Is(err, errMatched) {
			return nil
		}
		if err == nil || ctx.Err() != nil {
			return fmt.Errorf("no line of its output matches %#q", pattern)
		}
		return err
	}
}

var errMatched = errors.New("a line matched")

// lineMatcher is a writer that returns errMatched when a complete line matches, which ends
// the copy.
type lineMatcher struct {
	pattern *regexp.Regexp
	line    []byte
}

func (m *lineMatcher) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if m.line = append(m.line, part...); part[len(part)-1] != '\n' {
			break // a long line comes in several frames
		}
		if m.pattern.Match(bytes.TrimRight(m.line, "\r\n")) {
			return 0, errMatched
		}
		m.line = m.line[:0]
	}
	return len(p), nil
}

// ReadyHealthy implements docker.ReadyHealthy.
func ReadyHealthy() Check {
	return func(ctx context.Context, s *Service) error {
		found, err := s.Inspect(ctx)
		if err != nil {
			return err
		}
		if check := found.Config.Healthcheck; check == nil || len(check.Test) == 0 || check.Test[0] == "NONE" {
			return async.Permanent(fmt.Errorf("ReadyHealthy: the image %s has no health check", s.image))
		}
		switch health := found.State.Health; {
		case health != nil && health.Status == container.Healthy:
			return nil
		case health == nil || len(health.Log) == 0:
			return errors.New("its health check has not run yet")
		default:
			return fmt.Errorf("its health is %s: %s", health.Status, strings.TrimSpace(health.Log[len(health.Log)-1].Output))
		}
	}
}
