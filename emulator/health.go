package emulator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// The engine's defaults and limits for health checks.
const (
	probeInterval      = 30 * time.Second
	probeStartInterval = 5 * time.Second
	probeTimeout       = 30 * time.Second
	probeRetries       = 3
	probesKept         = 5
	probeOutputKept    = 4096
)

// probeCommand returns the command of the health check, or nil.
func (c containerRecord) probeCommand() []string {
	h := c.Config.Healthcheck
	switch {
	case h == nil || len(h.Test) < 2:
		return nil
	case h.Test[0] == "CMD":
		return h.Test[1:]
	case h.Test[0] != "CMD-SHELL":
		return nil
	case len(c.Config.Shell) > 0:
		return slices.Concat(c.Config.Shell, h.Test[1:])
	}
	return slices.Concat([]string{"/bin/sh", "-c"}, h.Test[1:])
}

func (c containerRecord) healthStatus() container.HealthStatus {
	if c.Health == nil {
		return container.NoHealthcheck
	}
	return c.Health.Status
}

func (c *containerRecord) resetHealth() {
	if c.probeCommand() == nil {
		return
	}
	health := container.Health{Status: container.Starting, Log: []*container.HealthcheckResult{}}
	if c.Health != nil {
		health.Log = c.Health.Log
	}
	c.Health = &health
}

// suspendHealth makes a container that exits or is paused unhealthy, as the engine does.
func (c *containerRecord) suspendHealth() {
	if c.Health != nil {
		c.Health = &container.Health{Status: container.Unhealthy, FailingStreak: c.Health.FailingStreak, Log: c.Health.Log}
	}
}

func (c containerRecord) inStartPeriod(now time.Time) bool {
	return c.healthStatus() == container.Starting && now.Sub(c.StartedAt) < c.Config.Healthcheck.StartPeriod
}

// scheduleProbe sets the next check for one interval after from.
func (run *containerRun) scheduleProbe(c containerRecord, from time.Time) {
	if c.probeCommand() == nil {
		return
	}
	interval := cmp.Or(c.Config.Healthcheck.Interval, probeInterval)
	if c.inStartPeriod(from) {
		interval = cmp.Or(c.Config.Healthcheck.StartInterval, probeStartInterval)
	}
	run.atFunc(from.Add(interval), func() {
		_ = run.update(func(tx *service.Tx, c containerRecord) error { // fails if it has exited by now
			if c.Status == container.StatePaused || c.probeCommand() == nil {
				tx.OnCommit(func() { run.scheduleProbe(c, tx.Now()) })
				return nil
			}
			x := execRecord{ID: tx.NewID(), Request: container.ExecCreateRequest{Cmd: c.probeCommand()}}
			x.emit(tx, c, events.ActionExecCreate)
			x.emit(tx, c, events.ActionExecStart)
			tx.OnCommit(func() { run.probe(c, x) })
			return nil
		})
	})
}

// probe runs one check as an exec, and schedules the next when it has a result.
func (run *containerRun) probe(c containerRecord, x execRecord) {
	ctx, cancel := context.WithCancel(run.ctx)
	p := run.newProcess(ctx, c, run.newPID(), x.Request)
	var mu sync.Mutex
	var written []byte
	p.setOutput(false, func(_ output.Stream, data []byte) error {
		mu.Lock()
		defer mu.Unlock()
		written = append(written, data[:min(len(data), probeOutputKept-len(written))]...)
		return nil
	})
	var first sync.Once
	conclude := func(code int, text string) {
		first.Do(func() {
			cancel()
			_ = run.update(func(tx *service.Tx, c containerRecord) error { // fails if it has exited by now
				c.emit(tx, events.ActionExecDie, "execID", x.ID, "exitCode", fmt.Sprint(code))
				c.recordProbe(tx, container.HealthcheckResult{Start: p.started, End: tx.Now(), ExitCode: code, Output: text})
				tx.OnCommit(func() { run.scheduleProbe(c, tx.Now()) })
				return nil
			})
		})
	}
	timeout := cmp.Or(c.Config.Healthcheck.Timeout, probeTimeout)
	graceEnds := time.Now().Add(c.probeGrace(timeout))
	stop := run.atFunc(p.started.Add(timeout), func() {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(graceEnds)):
		}
		conclude(timedOutCode, fmt.Sprintf("Health check exceeded timeout (%v)", timeout))
	})
	run.spawnExec(p, func(code int) {
		stop()
		mu.Lock()
		text := string(written)
		mu.Unlock()
		conclude(code, text)
	})
}

const timedOutCode = -1

// probeGrace returns how long, in real time, a check may go on after the
// emulator's clock has reached its timeout. One advance of the clock can pass
// both the check's start and its timeout before its goroutine has run at all.
// If the previous check timed out there is no grace, so a check that always
// hangs delays the test only once.
func (c containerRecord) probeGrace(timeout time.Duration) time.Duration {
	if h := c.Health; h != nil && len(h.Log) > 0 && h.Log[len(h.Log)-1].ExitCode == timedOutCode {
		return 0
	}
	return min(timeout, 2*time.Second)
}

func (c *containerRecord) recordProbe(tx *service.Tx, result container.HealthcheckResult) {
	if c.Health == nil || c.probeCommand() == nil {
		return
	}
	health, was := *c.Health, c.Health.Status
	health.Log = append(slices.Clone(health.Log[max(0, len(health.Log)+1-probesKept):]), &result)
	if result.ExitCode == 0 {
		health.Status, health.FailingStreak = container.Healthy, 0
	} else if !c.inStartPeriod(result.Start) {
		if health.FailingStreak++; health.FailingStreak >= cmp.Or(c.Config.Healthcheck.Retries, probeRetries) {
			health.Status = container.Unhealthy
		}
	}
	c.Health = &health
	c.save(tx)
	if health.Status != was {
		c.emit(tx, events.ActionHealthStatus+": "+events.Action(health.Status))
	}
}
