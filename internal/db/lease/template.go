package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// whyNoTemplate says, by a schema's scope, why its template has to be built.
var whyNoTemplate = map[Scope]string{
	AllRuns:    "the server has none of this schema: the schema is new or has been edited, or the server is new",
	OneRun:     "a schema.Migrator is applied once in each run",
	OneProcess: "a schema.Func is applied once in each process",
}

// findTemplate returns the schema's template, which one process builds while the
// others wait, and the view of the ledger that showed it.
func (s *adminSession) findTemplate(ctx context.Context, schema Schema, progress Progress) (template ledger.Entry, v *ledgerView, err error) {
	defer progress(func() string {
		return fmt.Sprintf("applying the schema to a %s template, because %s", s.server.Kind, whyNoTemplate[schema.Scope])
	})()
	err = async.Timebox(ctx, func(context.Context) (err error) {
		if v, err = s.readLedger(ctx); err == nil {
			template, err = s.useOrBuildTemplate(ctx, v, schema)
		}
		if errors.Is(err, errBusy) {
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: -1, Interval: 2 * time.Millisecond, Backoff: 1.3, MaxInterval: 40 * time.Millisecond})
	return template, v, err
}

// useOrBuildTemplate returns errBusy if v is out of date, or another process is building.
func (s *adminSession) useOrBuildTemplate(ctx context.Context, v *ledgerView, schema Schema) (ledger.Entry, error) {
	if _, needsApart := v.find(apartID(schema)); needsApart && !s.server.Existing {
		return ledger.Entry{}, PermanentError{ErrApart}
	}
	id := schema.Key + s.server.Variant
	if schema.Scope != AllRuns {
		id += ":" + s.server.Run
	}
	found, ok := v.find(id)
	switch {
	case !ok:
		return s.buildTemplate(ctx, schema, id)
	case found.State == inventory.Template:
		used := found
		used.Stamp = max(now(), found.Stamp+1)
		if touched, err := s.ledger.Swap(ctx, found, used); err != nil || touched {
			return used, err
		}
	case v.ownerAlive(ctx, found):
		return found, cmp.Or(v.err, errBusy)
	default: // its builder died
		claimed, err := s.claim(ctx, &found, inventory.Used, found.Run)
		if claimed {
			err = s.drop(ctx, found)
		}
		if err != nil {
			return found, err
		}
	}
	return found, errBusy
}

// buildTemplate claims id in the ledger, and makes its template. It is marked complete last.
func (s *adminSession) buildTemplate(ctx context.Context, schema Schema, id string) (template ledger.Entry, err error) {
	building := s.newEntry(inventory.Building)
	building.ID = id
	if added, err := s.ledger.Add(ctx, building); err != nil || !added {
		return building, cmp.Or(err, errBusy)
	}
	complete := false
	defer func() { // also if the schema's code panics or ends the test
		if !complete {
			err = errors.Join(err, s.abandon(ctx, building))
		}
	}()
	state, err := s.createMigrated(ctx, schema, building.Name)
	if err != nil {
		return building, err
	}
	template = building
	if template.Bytes, err = s.admin.Seal(ctx, building.Name); errors.Is(err, ErrNeedsStart) {
		return building, PermanentError{err}
	} else if err != nil {
		return building, fmt.Errorf("sealing the template: %w", err)
	}
	template.State, template.Owner, template.Stamp, template.Note = inventory.Template, "", now(), string(state)
	if schema.Scope == AllRuns {
		template.Run = ""
	}
	if complete, err = s.ledger.Swap(ctx, building, template); !complete {
		return building, errors.Join(errors.New("the template was removed by another process before it was complete"), err)
	}
	v, err := s.readLedger(ctx)
	if err != nil {
		return template, err
	}
	return template, s.sweep(ctx, v) // the new template may push out an old one
}
