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

// ErrNeedsStart is wrapped by a [Cloner]'s Seal when a schema has made something
// that would not work in a copy of its database.
var ErrNeedsStart = errors.New("the schema cannot work in a copy of its database: use Start, which gives the test a server of its own")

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

// whyNoTemplate says, by a plan's scope, why its template has to be built.
var whyNoTemplate = map[migration.Scope]string{
	migration.AllRuns:    "the server has none of this schema: the schema is new or has been edited, or the server is new",
	migration.OneRun:     "a schema.Migrator is applied once in each run",
	migration.OneProcess: "a schema.Func is applied once in each process",
}

// findTemplate returns the plan's template, which one process builds while the
// others wait, and the view of the ledger that showed it.
func (sh *shift) findTemplate(ctx context.Context, t testing.TB, plan *migration.Plan) (template Entry, v *view, err error) {
	defer acquire.Progress(t, func() string {
		return fmt.Sprintf("applying the schema to a %s template, because %s", sh.dialect.Name, whyNoTemplate[plan.Scope])
	})()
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
	state, err := sh.createMigrated(ctx, plan, e.Name)
	if err != nil {
		return err
	}
	sealed := *e
	sealed.Note = string(state)
	if sealed.Bytes, err = sh.admin.(Cloner).Seal(ctx, e.Name); err != nil {
		if errors.Is(err, ErrNeedsStart) {
			return final{err}
		}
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
	v, err := sh.look(ctx)
	if err != nil {
		return err
	}
	return v.sweep(ctx) // the new template may push out an old one
}
