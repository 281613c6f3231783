package emulator

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// checkSize validates a terminal size. The size has no other effect, since
// programs cannot read it.
func checkSize(call *service.Call) error {
	for _, p := range [][2]string{{"h", "height"}, {"w", "width"}} {
		text := call.Query().Get(p[0])
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return refusal.Invalid("invalid resize %s %q: %v", p[1], text, errors.Unwrap(err))
		} else if n != int64(uint32(n)) {
			return refusal.Invalid("invalid resize %s %q: %v", p[1], text, strconv.ErrRange)
		}
	}
	return nil
}

func resizeContainer(call *service.Call) error {
	if err := checkSize(call); err != nil {
		return err
	}
	return mutateAndReplyStatus(call, http.StatusOK, func(tx *service.Tx) error {
		c, err := requestedContainer(call, tx)
		if err != nil {
			return err
		} else if !c.running() {
			return errNotRunning(c)
		}
		c.emit(tx, events.ActionResize, "height", call.Query().Get("h"), "width", call.Query().Get("w"))
		return nil
	})
}

func resizeExec(call *service.Call) error {
	if err := checkSize(call); err != nil {
		return err
	}
	x, _, err := findActiveExec(call, call.View())
	if err == nil && !x.Running && x.ExitCode == nil {
		return refusal.Failed("timeout waiting for exec session ready")
	}
	return err
}
