package emulator

import (
	"cmp"
	"encoding/json"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func waitContainer(call *service.Call) error {
	var p exitWait
	done := p.exited
	condition := cmp.Or(container.WaitCondition(call.Query().Get("condition")), container.WaitConditionNotRunning)
	switch condition {
	case container.WaitConditionNotRunning, container.WaitConditionNextExit:
	case container.WaitConditionRemoved:
		done = func(containerRecord) bool { return false }
	default:
		return refusal.Invalid("invalid condition: %q", condition)
	}
	var c containerRecord
	err := call.Update(func(tx *service.Tx) (err error) {
		if c, err = requestedContainer(call, tx); err == nil && (c.running() || condition != container.WaitConditionNotRunning) {
			p.begin(tx, c)
		}
		return err
	})
	if err != nil {
		return err
	}
	call.Header().Set("Content-Type", "application/json")
	if p.live != nil {
		call.Flush()
		if c, err = p.await(call, done); err != nil {
			return err
		}
	}
	result := container.WaitResponse{StatusCode: int64(c.ExitCode)}
	if c.Error != "" {
		result.Error = &container.WaitExitError{Message: c.Error}
	}
	return json.NewEncoder(call).Encode(result)
}

// exitWait is a request that waits for a container. The zero value waits for nothing.
type exitWait struct {
	live  *liveState
	watch recordWatch[containerRecord]
	exits int
}

// begin starts to watch c, unless the transaction rolls back.
func (p *exitWait) begin(tx *service.Tx, c containerRecord) {
	live, w := liveStateOf(tx), newRecordWatch(tx, containers, c.ID)
	tx.OnCommit(func() {
		*p = exitWait{live, w, c.Exits}
		live.waits.Add(1)
	})
}

func (p *exitWait) close() {
	if p.live != nil {
		p.watch.close()
		p.live.waits.Add(-1)
		*p = exitWait{}
	}
}

// await returns the container as it is when it is removed, or when done accepts it.
func (p *exitWait) await(call *service.Call, done func(containerRecord) bool) (last containerRecord, err error) {
	if p.live == nil {
		return last, nil
	}
	defer p.close()
	err = p.watch.until(call.Context(), func(change service.Change[containerRecord]) (bool, error) {
		if last = change.Value; change.Deleted {
			last.Error = "" // once the container is removed, the error of a failed start is not reported
		}
		return change.Deleted || done(last), nil
	})
	return last, err
}

func (p *exitWait) exited(c containerRecord) bool { return c.Exits > p.exits }
