package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// errApart says that a schema makes what belongs to the whole server, and so
// needs one to itself: a server apart.
var errApart = errors.New("the schema needs a server of its own")

// errSpoiledBySchema is errApart for a schema that has cost the common server its life.
var errSpoiledBySchema = fmt.Errorf("%w, and has changed the common one", errApart)

// apartID names the common server's memo that a schema needs a server apart.
func apartID(plan *migration.Plan) string { return apartPrefix + plan.Origin }

const apartPrefix = "apart:"

// rememberApart tells other processes, so that they need not try the schema here.
func (sh *shift) rememberApart(ctx context.Context, plan *migration.Plan) error {
	_, err := sh.ledger.Add(ctx, Entry{ID: apartID(plan), State: inventory.Memo, Stamp: now()})
	return err
}

// warnSuccessor starts the next common server, and tells it about a schema that
// has spoiled the last one. Otherwise each process would spoil another.
func (s *site) warnSuccessor(ctx context.Context, t testing.TB, plan *migration.Plan) error {
	t.Helper()
	return onServer(ctx, t, &shared{site: s}, func(common *server) error {
		sh, err := common.join(ctx)
		if err != nil {
			return err
		}
		defer sh.leave()
		return sh.rememberApart(ctx, plan)
	})
}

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

func (s *site) leaseApart(ctx context.Context, t testing.TB, plan *migration.Plan) (*database.Handle, error) {
	t.Helper()
	if !s.Clones {
		return s.start(ctx, t, plan)
	}
	from := &shared{site: s, plan: plan}
	if err, failed := failedApart.Load(from.key()); failed {
		return nil, err.(error)
	}
	h, err := leaseFrom(ctx, t, plan, from)
	if is[final](err) && !plan.Opaque() {
		failedApart.Store(from.key(), err)
	}
	return h, err
}

// failedApart holds, by the key of its server apart, the error of each SQL schema
// that has failed there. Every further attempt would boot a server to fail alike.
var failedApart sync.Map
