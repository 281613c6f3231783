package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	OneCommand: "each go test command applies again a schema.Migrator, and a seed that stores the current time",
	OneRun:     "each run applies again a schema.Migrator, and a seed that stores the current time",
	OneProcess: "a schema.Func is applied once in each process",
}

// findTemplate returns the schema's template, which one process builds while the
// others wait, and the view of the ledger that showed it.
func (s *adminSession) findTemplate(ctx context.Context, schema Schema, progress Progress) (template ledger.Entry, v *ledgerView, err error) {
	defer progress(func() string {
		return fmt.Sprintf("applying the schema to a %s template, because %s", s.server.Kind, whyNoTemplate[schema.Scope])
	})()
	return s.awaitTemplate(ctx, &templateRequest{Schema: schema})
}

func (s *adminSession) awaitTemplate(ctx context.Context, r *templateRequest) (template ledger.Entry, v *ledgerView, err error) {
	err = async.Timebox(ctx, func(context.Context) (err error) {
		if v, err = s.readLedger(ctx); err == nil {
			template, err = s.useOrBuildTemplate(ctx, v, r)
		}
		if errors.Is(err, errBusy) {
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: -1, Interval: 2 * time.Millisecond, Backoff: 1.3, MaxInterval: 40 * time.Millisecond})
	if errors.Is(err, ErrApart) && !is[ApartError](err) {
		err = ApartError{r.Key, err}
	}
	return template, v, err
}

// commandMark precedes the command in the id of a template whose scope is [OneCommand].
const commandMark = ":go"

// templateID returns the id in the ledger of the schema's template.
func (s *adminSession) templateID(schema Schema) string {
	id := schema.Key + s.server.Variant
	switch schema.Scope {
	case AllRuns:
		return id
	case OneCommand:
		return id + commandMark + schema.Command
	default:
		return id + ":" + s.server.Run
	}
}

// touch notes that a template has been used, so that it is among the last to be evicted.
// It reports false if the entry has changed.
func (s *adminSession) touch(ctx context.Context, template ledger.Entry) (used ledger.Entry, ok bool, err error) {
	used = template
	used.Stamp = max(now(), template.Stamp+1)
	ok, err = s.ledger.Swap(ctx, template, used)
	return used, ok, err
}

// useOrBuildTemplate returns errBusy if v is out of date, or another process is building.
func (s *adminSession) useOrBuildTemplate(ctx context.Context, v *ledgerView, r *templateRequest) (ledger.Entry, error) {
	if s.needsApart(v, r.Schema) {
		return ledger.Entry{}, PermanentError{ErrApart}
	}
	found, ok := v.find(s.templateID(r.Schema))
	switch {
	case !ok:
		return s.buildOnLongestPrefix(ctx, v, r)
	case found.State == inventory.Template:
		if used, touched, err := s.touch(ctx, found); err != nil || touched {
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

// buildTemplate claims the template's id in the ledger, and makes it on top of from, which
// may be nil. It is marked complete last.
func (s *adminSession) buildTemplate(ctx context.Context, r *templateRequest, from *base) (template ledger.Entry, err error) {
	building := s.newEntry(inventory.Building)
	building.ID = s.templateID(r.Schema)
	if from != nil {
		building.Template = from.template.Name // which keeps that from being evicted meanwhile
	}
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
	state, err := s.createMigratedOn(ctx, from, r.Schema, building.Name)
	if err != nil {
		return building, err
	}
	template = building
	if template.Bytes, err = s.admin.Seal(ctx, building.Name); err != nil && r.isPrefix {
		return building, fmt.Errorf("%w: %w", errBadBase, err) // later steps may put right what is in the way
	} else if errors.Is(err, ErrNeedsStart) {
		return building, PermanentError{err}
	} else if err != nil {
		return building, fmt.Errorf("sealing the template: %w", err)
	}
	template.State, template.Owner, template.Stamp, template.Note = inventory.Template, "", now(), string(state)
	if template.Template = ""; r.Scope < OneRun {
		template.Run = ""
	}
	if complete, err = s.ledger.Swap(ctx, building, template); err != nil {
		mayBeComplete = true
		return building, fmt.Errorf("listing the template in the ledger: %w", err)
	} else if !complete {
		return building, fmt.Errorf("the template %w", errTakenOver)
	}
	v, err := s.readLedger(ctx)
	if err == nil && r.Scope == OneCommand {
		err = s.discardEarlierCommands(ctx, v, template)
	}
	if err != nil {
		return template, err
	}
	return template, s.sweep(ctx, v) // the new template may push out an old one
}

// discardEarlierCommands leaves to a sweep of v the templates that other go test commands made
// of latest's schema, unless they are in use. No reaper sees such a command end.
func (s *adminSession) discardEarlierCommands(ctx context.Context, v *ledgerView, latest ledger.Entry) error {
	schema, _, _ := strings.Cut(latest.ID, commandMark)
	for i, e := range v.entries {
		uses := func(clone ledger.Entry) bool { return clone.Template == e.Name && v.ownerAlive(ctx, clone) }
		if e.State != inventory.Template || e.ID == latest.ID || !strings.HasPrefix(e.ID, schema+commandMark) || slices.ContainsFunc(v.entries, uses) {
			continue
		}
		discarded := e
		discarded.State, discarded.Run = inventory.Used, s.server.Run
		if swapped, err := s.ledger.Swap(ctx, e, discarded); err != nil {
			return err
		} else if swapped {
			v.entries[i] = discarded
		}
	}
	return nil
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
