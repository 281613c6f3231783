package emulator

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const statsInterval = time.Second

// streamStats sends a sample now, and one for each second of the emulator's
// clock until the container is removed.
func streamStats(call *service.Call) error {
	stream := !call.Query().Has("stream") || boolParam(call, "stream")
	var c containerRecord
	var w recordWatch[containerRecord]
	if err := call.Update(func(tx *service.Tx) (err error) {
		if c, err = requestedContainer(call, tx); err == nil {
			w = newRecordWatch(tx, containers, c.ID)
		}
		return err
	}); err != nil {
		return err
	}
	defer w.close()
	call.Header().Set("Content-Type", "application/json")
	var previous container.StatsResponse
	for removed := false; !removed; {
		now := call.Instance.Now()
		sample := c.sample(liveStates.Of(call.Instance), now)
		sample.PreRead, sample.PreCPUStats, previous = previous.Read, previous.CPUStats, sample
		if err := json.NewEncoder(call).Encode(sample); err != nil || !stream {
			return err
		}
		call.Flush()
		ctx, cancel := untilContext(call, now.Add(statsInterval))
		err := w.until(ctx, func(change service.Change[containerRecord]) (bool, error) {
			c, removed = change.Value, change.Deleted
			return removed, nil
		})
		cancel()
		if err != nil && !errors.Is(err, errUntilReached) {
			return err
		}
	}
	return nil
}

// sample has the container's limits, interfaces and number of processes. Nothing
// is measured, so all usage is zero.
func (c containerRecord) sample(live *liveState, now time.Time) container.StatsResponse {
	s := container.StatsResponse{ID: c.ID, Name: "/" + c.Name, OSType: "linux"}
	if !c.up() {
		return s
	}
	s.Read, s.CPUStats.OnlineCPUs, s.MemoryStats.Limit = now, spec.CPUs, uint64(cmp.Or(c.Host.Memory, hostMemory))
	s.PidsStats.Current = uint64(len(live.processesOf(c.ID)))
	if limit := c.Host.PidsLimit; limit != nil {
		s.PidsStats.Limit = uint64(*limit)
	}
	s.Networks = map[string]container.NetworkStats{}
	for _, e := range c.Endpoints {
		if e.IPAddress.IsValid() {
			s.Networks["eth"+strconv.Itoa(len(s.Networks))] = container.NetworkStats{}
		}
	}
	return s
}
