package lease

import (
	"cmp"
	"context"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// Prune drops the databases in drop, which an earlier call returned, and returns those that
// remain. It leaves one that has changed since, or is in use now. Unlike an acquisition, it
// drops nothing else.
func Prune(ctx context.Context, from Source, drop []inventory.Database) (left []inventory.Database, err error) {
	server, err := from.Find(ctx, nil)
	if err != nil {
		return nil, err
	}
	s := &adminSession{server: &knownServer{Server: server}, id: randomID()}
	if s.admin, err = server.Connect(ctx, s.id); err != nil {
		return nil, err
	}
	defer s.admin.Close()
	s.ledger = s.admin.Ledger()
	v, err := s.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	for _, e := range v.entries {
		if e.Name == "" {
			continue
		}
		d, claimed := v.describe(ctx, e), false
		if slices.ContainsFunc(drop, func(old inventory.Database) bool { return old.Name == d.Name && old.Changed.Equal(d.Changed) }) &&
			(!d.InUse || d.State == inventory.Template) { // a template's owner is only its last user
			claimed, err = s.claim(ctx, &e, inventory.Used, cmp.Or(e.Run, server.Run))
		}
		if claimed {
			err = s.drop(ctx, e)
		} else {
			left = append(left, d)
		}
		if err != nil {
			return nil, err
		}
	}
	return left, v.err
}
