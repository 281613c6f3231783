package emulator

import (
	"cmp"
	"encoding/json"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func waitContainer(call *service.Call) error {
	var p pending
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
		if c, err = target(call, tx); err == nil && (c.running() || condition != container.WaitConditionNotRunning) {
			p.begin(tx, c)
		}
		return err
	})
	if err != nil {
		return err
	}
	call.Header().Set("Content-Type", "application/json")
	if p.engine != nil {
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

// pending is a request that waits for a container. The zero value waits for nothing.
type pending struct {
	engine *engine
	watch  watch[containerRecord]
	exits  int
}

// begin starts to watch c, unless the transaction rolls back.
func (p *pending) begin(tx *service.Tx, c containerRecord) {
	e, w := engineOf(tx), newWatch(tx, containers, c.ID)
	tx.OnCommit(func() {
		*p = pending{e, w, c.Exits}
		e.waits.Add(1)
	})
}

func (p *pending) close() {
	if p.engine != nil {
		p.watch.close()
		p.engine.waits.Add(-1)
		*p = pending{}
	}
}

// await returns the container as it is when it is removed, or when done accepts it.
func (p *pending) await(call *service.Call, done func(containerRecord) bool) (last containerRecord, err error) {
	if p.engine == nil {
		return last, nil
	}
	defer p.close()
	err = p.watch.until(call.Context(), func(change service.Change[containerRecord]) (bool, error) {
		if last = change.Value; change.Deleted {
			last.Error = "" // a removal that succeeds clears that of a failed start
		}
		return change.Deleted || done(last), nil
	})
	return last, err
}

func (p *pending) exited(c containerRecord) bool { return c.Exits > p.exits }
