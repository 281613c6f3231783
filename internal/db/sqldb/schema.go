package sqldb

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
)

// leaseScopes translates a plan's scope.
var leaseScopes = map[migration.Scope]lease.Scope{
	migration.AllRuns: lease.AllRuns, migration.OneRun: lease.OneRun, migration.OneProcess: lease.OneProcess,
}

// identify returns a schema that has only what identifies the plan's template.
func identify(plan *migration.Plan) lease.Schema {
	schema := lease.Schema{Key: plan.Key, Origin: plan.Origin, Scope: leaseScopes[plan.Scope]}
	if plan.Scope == migration.OneRun {
		// The key matters under a supervisor too, where one run has all the packages.
		var shared bool
		if schema.Key, shared = plan.KeyWithCode(); shared && goTestCommand != "" {
			schema.Scope, schema.Command = lease.OneCommand, goTestCommand
		}
	}
	return schema
}

// A layeredPlan is a plan on one server, with the prefixes that it can start from there.
type layeredPlan struct {
	*migration.Plan
	prefixes func() []migration.Prefix // parses the plan, so it is called only to build a template
}

// layered returns the plan for the server apart of the given prefix, or for any other server
// if apart is nil. A server apart has that prefix's roles, so nothing shorter can be applied there.
func (d *Dialect) layered(plan, apart *migration.Plan) layeredPlan {
	return layeredPlan{plan, sync.OnceValue(func() []migration.Prefix {
		if !d.Clones || apart != nil && apart.Key == plan.Key {
			return nil
		}
		prefixes := plan.Prefixes(d.Migration.Syntax)
		if apart != nil {
			prefixes = prefixes[slices.IndexFunc(prefixes, func(p migration.Prefix) bool { return p.Key == apart.Key }):]
			prefixes[0].Reusable = true
		}
		return prefixes
	})}
}

// find returns the prefix whose template has the key. If there is none, the key is the
// whole plan's, and it returns that.
func (p layeredPlan) find(key string) *migration.Plan {
	for _, prefix := range p.prefixes() {
		if identify(prefix.Plan).Key == key {
			return prefix.Plan
		}
	}
	return p.Plan
}

// schema describes the plan to package lease.
func (p layeredPlan) schema() lease.Schema {
	schema := p.describe(p.Plan)
	schema.Prefixes = func() (prefixes []lease.Prefix) {
		for _, prefix := range p.prefixes() {
			prefixes = append(prefixes, lease.Prefix{Schema: p.describe(prefix.Plan), Build: prefix.Reusable})
		}
		return prefixes
	}
	return schema
}

// describe describes the plan or one of its prefixes.
func (p layeredPlan) describe(part *migration.Plan) lease.Schema {
	schema := identify(part)
	schema.Apply = func(ctx context.Context, admin lease.Admin, name string) error {
		s := admin.(*session).server // from sqlServer.connect
		return s.explain(s.migrate(ctx, part, nil, name))
	}
	schema.ApplyAfter = func(ctx context.Context, admin lease.Admin, name, template, prefixKey string) error {
		s := admin.(*session)
		if begin := s.optional.Begin; begin != nil { // a clone is not complete without it
			if err := begin(ctx, Lease{Name: name, Template: template, User: s.server.admin.User, Password: s.server.admin.Password}); err != nil {
				return err
			}
		}
		err := s.server.migrate(ctx, part, p.find(prefixKey), name)
		if errors.Is(err, migration.ErrCannotResume) {
			return lease.ErrNoClone
		}
		return s.server.explain(err)
	}
	return schema
}
