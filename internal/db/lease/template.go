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

// dropPatience is how long an acquisition waits for a live session to drop an old
// template of its schema. That drop may have failed, so it then tries itself.
const dropPatience = 10 * time.Second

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
	case v.ownerAlive(ctx, found) && (found.State == inventory.Building || age(found) < dropPatience):
		return found, cmp.Or(v.err, errBusy)
	default: // its builder died, or it was to be dropped and is still there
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
	added, err := s.ledger.Add(ctx, building)
	if err != nil {
		if s.withdraw(ctx, building) { // the entry was added all the same
			err = errors.Join(err, s.abandon(ctx, building))
		}
		return building, err
	} else if !added {
		return building, errBusy
	}
	var complete, mayBeComplete bool
	defer func() { // also if the schema's code panics or ends the test
		if complete {
			return
		}
		// Other processes may be using a complete template, so it must stay.
		if withdrawn := s.withdraw(ctx, building); withdrawn || !mayBeComplete {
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
	if complete, err = s.ledger.Swap(ctx, building, template); err != nil {
		mayBeComplete = true
		return building, fmt.Errorf("listing the template in the ledger: %w", err)
	} else if !complete {
		return building, fmt.Errorf("the template %w", errTakenOver)
	}
	v, err := s.readLedger(ctx)
	if err != nil {
		return template, err
	}
	return template, s.sweep(ctx, v) // the new template may push out an old one
}

// withdraw changes the entry of a failed build from Building to Used, even if ctx
// has ended, and reports whether it did. Everybody who wants the schema waits while
// a live session is building it, so after an error it keeps trying in the background.
func (s *adminSession) withdraw(ctx context.Context, building ledger.Entry) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	withdrawn, err := s.claim(ctx, &building, inventory.Used, building.Run)
	if err != nil {
		s.background.Go(func() {
			// This fails only if the session closes, and then nobody waits for it.
			_ = async.Timebox(s.ctx, func(ctx context.Context) error {
				_, err := s.claim(ctx, &building, inventory.Used, building.Run)
				return err
			}, async.Options{Timeout: -1})
		})
	}
	return withdrawn
}
