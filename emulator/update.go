package emulator

import (
	"fmt"
	"net/http"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func updateContainer(call *service.Call) error {
	var update container.UpdateConfig
	if err := decode(call, &update); err != nil {
		return err
	} else if err := spec.ValidateUpdate(update); err != nil {
		return err
	}
	return mutateAndReply(call, http.StatusOK, func(tx *service.Tx) (reply container.UpdateResponse, err error) {
		c, err := requestedContainer(call, tx)
		if err != nil {
			return reply, err
		}
		if c.deadOrRemoving() {
			err = refusal.Failed(`container is marked for removal and cannot be "update"`)
		} else {
			c.Host, err = spec.Updated(*c.Host, update)
		}
		if err != nil {
			return reply, fmt.Errorf("Cannot update container %s: %w", c.ID, err) //nolint:staticcheck // the engine's wording
		}
		c.save(tx)
		c.emit(tx, events.ActionUpdate)
		return reply, nil
	})
}
