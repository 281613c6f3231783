package sqldb

import (
	"context"
	"errors"
	"sync"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// A server apart belongs to the shortest prefix of a plan that makes all of its changes to
// the whole server. So plans that differ only after their last CREATE ROLE share a server.

// apartPrefixes caches that prefix, which is a nil *migration.Plan for a plan that needs no
// server apart. Its keys are the dialect's name followed by the plan's key.
var apartPrefixes sync.Map

// knownApart returns the prefix whose server the plan needs, as far as its SQL and earlier
// attempts show, or nil for the common server.
func (d *Dialect) knownApart(plan *migration.Plan) *migration.Plan {
	known, ok := apartPrefixes.Load(d.Name + plan.Key)
	if !ok {
		known, _ = apartPrefixes.LoadOrStore(d.Name+plan.Key, d.scanForApart(plan))
	}
	return known.(*migration.Plan)
}

// scanForApart looks for statements that change the whole server. That means parsing the
// whole schema, so a process that finds none tells the later ones.
func (d *Dialect) scanForApart(plan *migration.Plan) *migration.Plan {
	hint := state.Hint("nothing server-wide in " + d.Name + plan.Key)
	if _, scanned := hint.Read(); d.ServerWide == nil || !scanned.IsZero() {
		return nil
	}
	apart := plan.ShortestWith(d.Migration.Syntax, d.ServerWide)
	if apart == nil && !plan.Opaque() { // no other run would have the same key
		hint.Write(nil)
	}
	return apart
}

// leaseShared leases from the common server, or from a server apart. Each time that a part
// of the plan turns out to change its server, it moves to that part's own.
func (s *serverSpec) leaseShared(ctx context.Context, plan *migration.Plan) (*database.Handle, error) {
	d := s.dialect
	for apart := d.knownApart(plan); ; {
		if apart != nil && !d.Clones { // without templates, the plan could be applied there only once
			return s.start(ctx, plan)
		}
		from, layered := s.sharedSource(apart), d.layered(plan, apart)
		if err, failed := failedApart.Load(from.Key + plan.Key); failed {
			return nil, err.(error)
		}
		h, err := d.leaseFrom(ctx, s.owner, from, layered)
		if !errors.Is(err, lease.ErrApart) {
			if _, permanent := errors.AsType[lease.PermanentError](err); permanent && apart != nil && !plan.Opaque() {
				failedApart.Store(from.Key+plan.Key, err)
			}
			return h, err
		}
		cause, _ := errors.AsType[lease.ApartError](err)
		longer := layered.find(cause.Key)
		if apart != nil && longer.Key == apart.Key {
			return nil, err
		}
		apart = longer
		apartPrefixes.Store(d.Name+plan.Key, apart)
		// Record this in the ledger of the server that replaces the spoiled one. Otherwise
		// every process would try the schema there, and each would force another retirement.
		if errors.Is(err, lease.ErrSpoiledBySchema) && d.Clones {
			if err := leases.RememberApart(ctx, from, identify(apart)); err != nil {
				return nil, err
			}
		}
	}
}

// failedApart holds the error of each SQL schema that has failed on a server apart, by
// that server's key and its own. Without it, every later test might boot a server only
// to get the same error.
var failedApart sync.Map
