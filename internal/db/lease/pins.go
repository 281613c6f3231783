package lease

import (
	"context"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// pinningLedger calls [Server.Pin] for the entries that it writes. An entry is pinned
// before the write that may make it the reaper's job, and unpinned only after a write that
// certainly ends that.
type pinningLedger struct {
	ledger.Ledger
	pin func(name string, pinned bool)
}

// needsReaper reports whether e ends with a run, and no other session's sweep would drop it.
// A template that is being built counts too, since its migration may go on for long.
func needsReaper(e ledger.Entry) bool {
	return e.Run != "" && e.State != inventory.Making && e.State != inventory.Used
}

func (l pinningLedger) Add(ctx context.Context, e ledger.Entry) (bool, error) {
	if needsReaper(e) {
		l.pin(e.Name, true)
	}
	added, err := l.Ledger.Add(ctx, e)
	if !added && err == nil {
		l.pin(e.Name, false)
	}
	return added, err
}

func (l pinningLedger) Swap(ctx context.Context, old, next ledger.Entry) (bool, error) {
	if needsReaper(next) {
		l.pin(next.Name, true)
	}
	swapped, err := l.Ledger.Swap(ctx, old, next)
	if swapped && !needsReaper(next) {
		l.pin(next.Name, false)
	}
	return swapped, err
}

func (l pinningLedger) Remove(ctx context.Context, e ledger.Entry) error {
	err := l.Ledger.Remove(ctx, e)
	if err == nil {
		l.pin(e.Name, false)
	}
	return err
}
