package lease

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// errTaken says that another process is working on an entry.
var errTaken = errors.New("another test is applying the schema")

// untilFree repeats try while it returns errTaken.
func untilFree(ctx context.Context, try func() error) error {
	return async.Timebox(ctx, func(context.Context) error {
		err := try()
		if errors.Is(err, errTaken) {
			return err
		}
		return async.Permanent(err)
	}, engine.Poll(-1))
}

// findTemplate returns the plan's template, which one process builds while the
// others wait, and the view of the ledger that showed it.
func (sh *shift) findTemplate(ctx context.Context, t testing.TB, plan *migration.Plan) (template Entry, v *view, err error) {
	defer acquire.Progress(t, func() string { return "applying the schema to a " + sh.dialect.Name + " template" })()
	template = sh.entry(inventory.Building)
	template.ID = plan.Key + sh.variant
	if plan.Scope != migration.AllRuns {
		template.ID += ":" + sh.runID
	}
	err = untilFree(ctx, func() (err error) {
		if v, err = sh.look(ctx); err != nil {
			return err
		}
		if _, noted := v.find(apartID(plan)); noted && !sh.existing() {
			return final{errApart}
		}
		found, ok := v.find(template.ID)
		switch {
		case !ok:
			return sh.build(ctx, plan, &template)
		case found.State != inventory.Template:
			return v.awaitOwner(ctx, found)
		}
		used := found
		used.Stamp = max(now(), found.Stamp+1)
		if touched, err := sh.ledger.Swap(ctx, found, used); err != nil {
			return err
		} else if touched {
			template = used
			return nil
		}
		return errTaken
	})
	return template, v, err
}

// build claims e, and makes it a template. It is marked complete last.
func (sh *shift) build(ctx context.Context, plan *migration.Plan, e *Entry) (err error) {
	if claimed, err := sh.ledger.Add(ctx, *e); err != nil {
		return err
	} else if !claimed {
		return errTaken
	}
	complete := false
	defer func() { // also if the schema's code panics or ends the test
		if !complete {
			err = errors.Join(err, sh.abandon(ctx, *e))
		}
	}()
	if err := sh.watchingGlobals(ctx, plan, *e, func() error { return sh.createMigrated(ctx, plan, e.Name) }); err != nil {
		return err
	}
	sealed := *e
	if sealed.Bytes, err = sh.admin.(Cloner).Seal(ctx, e.Name); err != nil {
		return fmt.Errorf("sealing the template: %w", err)
	}
	sealed.State, sealed.Owner, sealed.Stamp = inventory.Template, "", now()
	if plan.Scope == migration.AllRuns {
		sealed.Run = ""
	}
	if complete, err = sh.ledger.Swap(ctx, *e, sealed); !complete {
		return errors.Join(errors.New("the template was swept before it was complete"), err)
	}
	*e = sealed
	return sh.sweep(ctx) // the new template may push out an old one
}

func (sh *shift) createMigrated(ctx context.Context, plan *migration.Plan, name string) error {
	if err := sh.admin.Create(ctx, name); err != nil {
		return fmt.Errorf("creating a database: %w", err)
	}
	err := sh.migrate(ctx, plan, name)
	if err == nil {
		return nil
	}
	if _, lost := sh.ledger.Entries(ctx); lost != nil {
		return err // the server's fault, and not the schema's
	}
	if !sh.existing() && !sh.dialect.Clones && sh.clashes(err) {
		return final{errApart} // the schema's code made it for an earlier test
	}
	if sh.existing() && sh.clashes(err) {
		err = fmt.Errorf("%w\nthat belongs to the whole server, so it outlives the database whose schema made it: "+
			"on an existing server, drop it yourself or have the schema create it only if it is missing", err)
	}
	return final{err}
}

func (sh *shift) clashes(err error) bool {
	return err != nil && sh.dialect.Clash != nil && sh.dialect.Clash(err)
}
