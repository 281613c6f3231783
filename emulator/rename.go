package emulator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func renameContainer(call *service.Call) error {
	name := "/" + strings.TrimPrefix(strings.TrimSpace(call.Query().Get("name")), "/")
	if name == "/" {
		return refusal.Invalid("Neither old nor new names may be empty")
	}
	return changeContainer(call, func(tx *service.Tx, c containerRecord) (err error) {
		old := "/" + c.Name
		if name == old {
			return refusal.Invalid("Renaming a container with the same name as its current name")
		}
		if c.Name, err = checkName(tx, name); err != nil {
			return fmt.Errorf("%s: %w", "Error when allocating new name", err)
		}
		c.Endpoints = slices.Clone(c.Endpoints)
		for i := range c.Endpoints {
			if e := &c.Endpoints[i]; e.DNSNames != nil {
				e.DNSNames = c.dnsNames(e.Aliases)
			}
		}
		c.save(tx)
		c.emit(tx, events.ActionRename, "oldName", old)
		return nil
	})
}
