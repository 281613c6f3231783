package emulator

import (
	"net/http"
	"strconv"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func startContainer(call *service.Call) error {
	if n := call.Request.ContentLength; n > 7 || n < 0 {
		return refusal.Invalid("starting container with non-empty request body was deprecated since API v1.22 and removed in v1.24")
	}
	if err := refuseParameters(call, "start", "checkpoint", "checkpoint-dir"); err != nil {
		return err
	}
	awaitComposeMonitor(call)
	var failed containerRecord
	err := changeContainer(call, func(tx *service.Tx, c containerRecord) error {
		switch {
		case c.Status == container.StatePaused:
			return refusal.Conflict("cannot start a paused container, try unpause instead")
		case c.running():
			return errUnchanged
		case c.deadOrRemoving():
			return errMarkedForRemoval
		}
		c.RestartCount, c.Backoff = 0, 0
		err := beginRun(tx, c)
		if err != nil {
			failed = c
		}
		return err
	})
	if failed.ID != "" {
		_ = call.Instance.Update(func(tx *service.Tx) error { // fails only if the container is gone with its instance
			if c, ok := containers.Get(tx, failed.ID); ok && !c.running() {
				failStart(tx, c, err)
			}
			return nil
		})
	}
	return err
}

var errMarkedForRemoval = refusal.Conflict("container is marked for removal and cannot be started")

// beginRun starts a container. It opens real ports, which a rollback would not
// close, so the caller must commit if it succeeds.
func beginRun(tx *service.Tx, c containerRecord) error {
	c.Status, c.StartedAt, c.ExitCode, c.Error = container.StateRunning, tx.Now(), 0, ""
	c.Request, c.StopAsked, c.StdinClosed = nil, false, false
	if !c.scripted() {
		live := liveStateOf(tx)
		program := live.shared.programs[c.Program]
		if program == nil {
			return refusal.NotModelled("the program of %s, which is not among this emulator's images,", c.Program)
		}
		if err := c.checkSubpaths(tx); err != nil {
			return err
		}
		if err := c.joinNetworks(tx); err != nil {
			return err
		}
		run := newContainerRun(live, c, program)
		if err := c.publish(&run.ports); err != nil {
			run.end()
			return err
		}
		c.resetHealth()
		c.emitEndpoints(tx, events.ActionConnect)
		c.emitVolumes(tx, events.ActionMount)
		tx.OnCommit(func() { run.startMainProcess(c) })
	}
	c.save(tx)
	c.emit(tx, events.ActionStart)
	return nil
}

// failStart records why a container did not start.
func failStart(tx *service.Tx, c containerRecord, cause error) {
	c.Error = cause.Error()
	if c.ExitCode == 0 {
		c.ExitCode = couldNotStartCode
	}
	c.save(tx)
	if c.Host.AutoRemove {
		removeContainer(tx, c, true)
	} else {
		endRunOnCommit(tx, c)
	}
}

func endRunOnCommit(tx *service.Tx, c containerRecord) {
	live := liveStateOf(tx)
	tx.OnCommit(func() { live.endRun(c.ID) })
}

// recordExit records a container's exit, and carries out the removal or restart that
// was waiting for it. It closes real ports, which a rollback would not reopen,
// so the caller must commit.
func recordExit(tx *service.Tx, c containerRecord, code int) {
	if run := liveStateOf(tx).currentRun(c.ID); run != nil {
		run.ports.Close() // now, because a restart below may want the same ones
	}
	endRunOnCommit(tx, c)
	killExecs(tx, c)
	wasUp, asked := c.Status != container.StateRestarting, c.RestartAsked
	if wasUp && !c.scripted() {
		c.emitEndpoints(tx, events.ActionDisconnect)
		c.leaveNetworks(tx)
		c.emitVolumes(tx, events.ActionUnmount)
		c.dropTmpfs(tx)
		c.suspendHealth()
	}
	uptime := tx.Now().Sub(c.StartedAt)
	c.Status, c.ExitCode, c.FinishedAt, c.Ports, c.RestartAsked = container.StateExited, code, tx.Now(), nil, false
	c.Exits++
	if c.policyRestarts() {
		c.scheduleRestart(tx, uptime)
	}
	c.save(tx)
	if wasUp {
		c.emit(tx, events.ActionDie, "exitCode", strconv.Itoa(code), "execDuration", strconv.Itoa(int(uptime.Seconds())))
	}
	if c.Request != nil && c.Request.Operation == operationStop {
		c.emit(tx, events.ActionStop)
	}
	switch {
	case c.RemovalAsked:
		removeContainer(tx, c, c.RemoveVolumes || c.Host.AutoRemove)
	case asked:
		c.RestartCount, c.Backoff = 0, 0
		if err := beginRun(tx, c); err != nil {
			failStart(tx, c, err)
		} else {
			c.emit(tx, events.ActionRestart)
		}
	case c.Host.AutoRemove:
		removeContainer(tx, c, true)
	}
}

// recordFinalExit is recordExit for a container that must not start again, whatever its
// restart policy and whatever restart a client has asked for.
func recordFinalExit(tx *service.Tx, c containerRecord, code int) {
	c.StopAsked, c.RestartAsked = true, false
	recordExit(tx, c, code)
}

func (c containerRecord) policyRestarts() bool {
	policy := c.Host.RestartPolicy
	if c.scripted() || c.StopAsked || policy.IsNone() {
		return false
	}
	return !policy.IsOnFailure() || c.ExitCode != 0 && (policy.MaximumRetryCount == 0 || c.RestartCount < policy.MaximumRetryCount)
}

// scheduleRestart sets the timer for a restart by policy. The delay starts at
// 100 ms, and doubles after each run of under ten seconds, up to a minute.
func (c *containerRecord) scheduleRestart(tx *service.Tx, uptime time.Duration) {
	if uptime >= 10*time.Second {
		c.Backoff = 0
	}
	c.Status, c.Backoff = container.StateRestarting, min(max(2*c.Backoff, 100*time.Millisecond), time.Minute)
	c.RestartCount++
	in, id, exits, due := tx.Instance(), c.ID, c.Exits, tx.Now().Add(c.Backoff)
	tx.OnCommit(func() { in.AtFunc(due, func() { restartByPolicy(in, id, exits) }) })
}

// restartByPolicy does nothing if the container has been stopped since that exit.
func restartByPolicy(in *service.Instance, id string, exits int) {
	_ = in.Update(func(tx *service.Tx) error { // fails only if the instance has ended
		if c, ok := containers.Get(tx, id); ok && c.Exits == exits {
			if err := beginRun(tx, c); err != nil {
				c.Status = container.StateExited
				c.Exits++
				failStart(tx, c, err)
			}
		}
		return nil
	})
}

// removeContainer deletes a container that is not running, with its logs, files and
// execs. With withVolumes, it also deletes its anonymous volumes that no other
// container uses.
func removeContainer(tx *service.Tx, c containerRecord, withVolumes bool) {
	containers.Delete(tx, c.ID)
	logs.Delete(tx, c.ID)
	files.Delete(tx, c.ID)
	for id := range execsByContainer.All(tx, c.ID) {
		execs.Delete(tx, id)
	}
	for _, m := range c.Mounts {
		if withVolumes && m.Anonymous && !volumeInUse(tx, m.Name) {
			removeVolume(tx, m.Name)
		}
	}
	endRunOnCommit(tx, c)
	c.emit(tx, events.ActionDestroy)
}

func pruneContainers(call *service.Call) error {
	set, err := filters.Parse(call.Query().Get("filters"), "label", "label!", "until")
	if err != nil {
		return err
	}
	return mutateAndReply(call, http.StatusOK, func(tx *service.Tx) (report container.PruneReport, err error) {
		prunable, err := set.Prunable(tx.Now())
		if err != nil {
			return report, err
		}
		for id, c := range containers.Backward(tx) {
			if !c.running() && c.Status != container.StateRemoving && prunable(c.Created, c.Config.Labels) {
				written, _ := c.sizes(tx)
				report.ContainersDeleted = append(report.ContainersDeleted, id)
				report.SpaceReclaimed += uint64(written)
				removeContainer(tx, c, false)
			}
		}
		emitPrune(tx, events.ContainerEventType, report.SpaceReclaimed)
		return report, nil
	})
}
