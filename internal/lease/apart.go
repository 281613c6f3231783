package lease

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// maxApart is how many idle servers apart an engine keeps for one
// configuration. Each edit of a schema with roles makes another.
const maxApart = 3

// errApart says that a schema makes what belongs to the whole server, and so
// needs one to itself: a server apart.
var errApart = errors.New("the schema needs a server of its own")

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
	guard := s.guard("servers apart " + s.configuration())
	release, err := guard.Hold(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	from := &shared{site: s, plan: plan}
	h, err := leaseFrom(ctx, t, plan, from)
	if release(); from.found {
		guard.Tidy(func() error { return s.evictApart(ctx) })
	}
	return h, err
}

// evictApart removes the idle servers apart that have not been used for longest.
func (s *site) evictApart(ctx context.Context) error {
	all, err := inventory.Servers(ctx, s.engine)
	all = slices.DeleteFunc(all, func(server inventory.Server) bool { return server.Apart != s.configuration() })
	if err != nil || len(all) <= maxApart+1 {
		return err
	}
	type idleServer struct {
		id   string
		used time.Time
	}
	var idle []idleServer
	for _, server := range all {
		databases, err := server.Databases(ctx)
		if err != nil || !inventory.Idle(databases) {
			continue
		}
		used := server.Created
		for _, d := range databases {
			if d.Changed.After(used) {
				used = d.Changed
			}
		}
		idle = append(idle, idleServer{server.ID, used})
	}
	slices.SortFunc(idle, func(a, b idleServer) int { return b.used.Compare(a.used) })
	for _, server := range idle[min(maxApart, len(idle)):] {
		err = errors.Join(err, s.engine.RemoveContainer(ctx, server.id))
	}
	return err
}
