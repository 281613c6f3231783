package lease

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// ledgerView is the ledger at one moment, newest entry first.
type ledgerView struct {
	entries []ledger.Entry
	admin   Admin
	alive   map[string]bool // by session id
	err     error           // the first from ownerAlive
}

func (s *adminSession) readLedger(ctx context.Context) (*ledgerView, error) {
	entries, err := s.ledger.Entries(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	slices.SortFunc(entries, func(a, b ledger.Entry) int { return cmp.Compare(b.Stamp, a.Stamp) })
	return &ledgerView{entries: entries, admin: s.admin, alive: map[string]bool{"": false, s.id: true}}, nil
}

func (v *ledgerView) find(id string) (ledger.Entry, bool) {
	i := slices.IndexFunc(v.entries, func(e ledger.Entry) bool { return e.ID == id })
	if i < 0 {
		return ledger.Entry{}, false
	}
	return v.entries[i], true
}

// ownerAlive reports whether the session that owns e is alive. If the server
// cannot be asked, it reports true and sets v.err.
func (v *ledgerView) ownerAlive(ctx context.Context, e ledger.Entry) bool {
	alive, known := v.alive[e.Owner]
	if !known {
		var err error
		alive, err = v.admin.Alive(ctx, e.Owner)
		alive, v.err = alive || err != nil, cmp.Or(v.err, err)
		v.alive[e.Owner] = alive
	}
	return alive
}

// describe returns e's database in the form that package inventory works with.
func (v *ledgerView) describe(ctx context.Context, e ledger.Entry) inventory.Database {
	return inventory.Database{
		Name: e.Name, State: e.State, Run: e.Run, Template: e.Template,
		Changed: time.UnixMicro(e.Stamp), Bytes: e.Bytes, InUse: v.ownerAlive(ctx, e),
	}
}
