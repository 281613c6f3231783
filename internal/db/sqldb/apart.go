package sqldb

import (
	"context"
	"errors"
	"sync"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
)

// apartPlans caches whether a plan needs a server apart. Its keys are the
// dialect's name followed by the plan's key.
var apartPlans sync.Map

func (d *Dialect) noteApart(plan *migration.Plan) { apartPlans.Store(d.Name+plan.Key, true) }

// knownApart reports whether the plan's SQL, or an earlier attempt, shows that
// it needs a server apart.
func (d *Dialect) knownApart(plan *migration.Plan) bool {
	apart, known := apartPlans.Load(d.Name + plan.Key)
	if !known {
		apart, _ = apartPlans.LoadOrStore(d.Name+plan.Key, d.hasServerWideSQL(plan))
	}
	return apart == true
}

// hasServerWideSQL reports whether any of the plan's statements changes server state.
func (d *Dialect) hasServerWideSQL(plan *migration.Plan) bool {
	if d.ServerWide == nil {
		return false
	}
	for statement, err := range plan.Statements(d.Migration.Syntax) {
		if err == nil && d.ServerWide(statement.SQL) { // a syntax error is reported when the plan is applied
			return true
		}
	}
	return false
}

// leaseApart leases from the plan's server apart. Without templates the plan could
// be applied there only once, so such a dialect starts a dedicated server instead.
func (s *serverSpec) leaseApart(ctx context.Context, plan *migration.Plan) (*database.Handle, error) {
	if !s.dialect.Clones {
		return s.start(ctx, plan)
	}
	from := s.sharedSource(plan)
	if err, failed := failedApart.Load(from.Key); failed {
		return nil, err.(error)
	}
	h, err := s.dialect.leaseFrom(ctx, s.owner, from, plan)
	if _, permanent := errors.AsType[lease.PermanentError](err); permanent && !plan.Opaque() {
		failedApart.Store(from.Key, err)
	}
	return h, err
}

// failedApart holds the error of each SQL schema that has failed on its server
// apart, by that server's key. Without it, every later test would boot a server
// only to get the same error.
var failedApart sync.Map
