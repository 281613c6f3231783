package emulator

import (
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func pauseContainer(call *service.Call) error {
	return changeContainer(call, func(tx *service.Tx, c containerRecord) error {
		switch c.Status {
		case container.StatePaused:
			return refusal.Conflict("container %s is already paused", c.ID)
		case container.StateRestarting:
			return errRestarting(c)
		case container.StateRunning:
			c.suspendHealth()
			c.setPaused(tx, true)
			c.emit(tx, events.ActionPause)
			return nil
		}
		return errNotRunning(c)
	})
}

func unpauseContainer(call *service.Call) error {
	return changeContainer(call, func(tx *service.Tx, c containerRecord) error {
		if c.Status != container.StatePaused {
			return refusal.Failed("Container %s is not paused", c.ID)
		}
		c.setPaused(tx, false)
		c.emit(tx, events.ActionUnPause)
		return nil
	})
}

func (c *containerRecord) setPaused(tx *service.Tx, paused bool) {
	if c.Status = container.StateRunning; paused {
		c.Status = container.StatePaused
	}
	c.save(tx)
	if run := liveStateOf(tx).currentRun(c.ID); run != nil {
		tx.OnCommit(func() { run.setPaused(paused) })
	}
}
