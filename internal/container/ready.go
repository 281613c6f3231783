package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
)

// Check mirrors docker.Check.
type Check func(context.Context, *Service) error

// ReadyHTTP implements docker.ReadyHTTP.
func ReadyHTTP(path string) Check {
	return func(ctx context.Context, s *Service) error { return ready.HTTP(ctx, s.Addr(), path) }
}

// ReadyLog implements docker.ReadyLog.
func ReadyLog(pattern string) Check {
	return func(ctx context.Context, s *Service) error {
		logs := client.ContainerLogsOptions{Follow: true}
		// Read from the end of the previous start. StartedAt will not do, because some
		// engines set it after the first lines are logged.
		if finished, _ := time.Parse(time.RFC3339Nano, s.currentBoot().FinishedAt); finished.Year() > 1 {
			logs.Since = finished.Add(time.Nanosecond).Format(time.RFC3339Nano)
		}
		return ready.Log(ctx, pattern, func(stdout, stderr io.Writer) error { return s.copyLogs(ctx, logs, stdout, stderr) })
	}
}

// ReadyHealthy implements docker.ReadyHealthy.
func ReadyHealthy() Check {
	return func(ctx context.Context, s *Service) error {
		found, err := s.Inspect(ctx)
		if err != nil {
			return err
		}
		if check := found.Config.Healthcheck; check == nil || len(check.Test) == 0 || check.Test[0] == "NONE" {
			if err := s.engine.RefuseOnKubernetes("ReadyHealthy with an image's own health check"); err != nil {
				return async.Permanent(err)
			}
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
