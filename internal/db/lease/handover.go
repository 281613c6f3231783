package lease

import (
	"context"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// handoverLedger calls [Server.BlockHandover] for the entries that it writes. It blocks the
// handover before a write that may leave an entry to this run's reaper, and unblocks it only
// after a write that has certainly ended that.
type handoverLedger struct {
	ledger.Ledger
	block func(name string, blocked bool)
}

// needsOwnReaper reports whether e ends with a run, and no other run would drop it. A template
// that is being built counts too, since its migration may go on for long.
func needsOwnReaper(e ledger.Entry) bool { return e.Run != "" && !e.State.CanBeHandedOver() }

func (l handoverLedger) Add(ctx context.Context, e ledger.Entry) (bool, error) {
	if needsOwnReaper(e) {
		l.block(e.Name, true)
	}
	added, err := l.Ledger.Add(ctx, e)
	if !added && err == nil {
		l.block(e.Name, false)
	}
	return added, err
}

func (l handoverLedger) Swap(ctx context.Context, old, next ledger.Entry) (bool, error) {
	if needsOwnReaper(next) {
		l.block(next.Name, true)
	}
	swapped, err := l.Ledger.Swap(ctx, old, next)
	if swapped && !needsOwnReaper(next) {
		l.block(next.Name, false)
	}
	return swapped, err
}

func (l handoverLedger) Remove(ctx context.Context, e ledger.Entry) error {
	err := l.Ledger.Remove(ctx, e)
	if err == nil {
		l.block(e.Name, false)
	}
	return err
}
