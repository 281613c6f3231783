package sqldb

import (
	"context"
	"errors"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
)

// apartPlans says, by dialect and plan, which are known to need a server apart.
var apartPlans sync.Map

func (d *Dialect) noteApart(plan *migration.Plan) { apartPlans.Store(d.Name+plan.Key, true) }

// knownApart reports whether the plan's SQL, or an earlier attempt, shows that
// it needs a server apart.
func (d *Dialect) knownApart(plan *migration.Plan) bool {
	apart, known := apartPlans.Load(d.Name + plan.Key)
	if !known {
		apart, _ = apartPlans.LoadOrStore(d.Name+plan.Key, d.showsServerWide(plan))
	}
	return apart == true
}

func (d *Dialect) showsServerWide(plan *migration.Plan) bool {
	if d.ServerWide == nil {
		return false
	}
	for statement, err := range plan.Statements(d.Migration.Syntax) {
		if err == nil && d.ServerWide(statement.SQL) { // applying the plan reports an error
			return true
		}
	}
	return false
}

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

// failedApart holds, by the key of its server apart, the error of each SQL schema
// that has failed there. Every further attempt would boot a server to fail alike.
var failedApart sync.Map
