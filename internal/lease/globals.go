package lease

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// The ledger's memos about what belongs to the whole server. The note of each
// is a list of globals to return to.
const (
	// baselineID is on a server apart: what it had before any schema.
	baselineID = "baseline"
	// surveyID is on a common server while a schema's code runs. Such schemas take
	// turns, so that each is blamed only for what it made.
	surveyID = "survey"
)

// apartID names the memo that says that a schema needs a server of its own.
func apartID(plan *migration.Plan) string { return apartPrefix + plan.Key }

const apartPrefix = "apart:"

// watchingGlobals calls migrate for the template e. It returns errApart if the
// schema has turned out not to belong on this server.
func (sh *shift) watchingGlobals(ctx context.Context, plan *migration.Plan, e Entry, migrate func() error) (err error) {
	_, sees := sh.admin.(Globals)
	switch {
	case !sees || sh.existing():
		return migrate()
	case sh.apart:
		if err := sh.returnToBaseline(ctx); err != nil {
			return err
		}
		return migrate()
	case !plan.Opaque():
		// Its SQL showed nothing, but an extension or a computed statement may still clash.
		if err := migrate(); !sh.clashes(err) {
			return err
		}
		return sh.sendApart(ctx, plan)
	}
	survey, err := sh.beginSurvey(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sh.abandon(ctx, survey)) }()
	migrateErr := migrate()
	_, made, err := sh.globalsSince(ctx, survey)
	if err != nil || len(made) == 0 && !sh.clashes(migrateErr) {
		return errors.Join(migrateErr, err)
	}
	if err := sh.admin.Drop(ctx, e.Name); err != nil {
		return err
	}
	// One that will not go is in use by a test, so that the schema did not make it.
	_ = sh.dropGlobalsSince(ctx, survey)
	return sh.sendApart(ctx, plan)
}

// sendApart tells other processes, and returns errApart.
func (sh *shift) sendApart(ctx context.Context, plan *migration.Plan) error {
	if plan.Scope != migration.OneProcess {
		if _, err := sh.ledger.Add(ctx, Entry{ID: apartID(plan), State: inventory.Memo, Stamp: now()}); err != nil {
			return err
		}
	}
	return final{errApart}
}

// returnToBaseline undoes what an earlier attempt at the schema left behind.
func (sh *shift) returnToBaseline(ctx context.Context) error {
	v, err := sh.look(ctx)
	if err != nil {
		return err
	}
	if baseline, ok := v.find(baselineID); ok {
		return sh.dropGlobalsSince(ctx, baseline)
	}
	_, err = sh.noteGlobals(ctx, baselineID)
	return err
}

func (sh *shift) beginSurvey(ctx context.Context) (survey Entry, err error) {
	err = untilFree(ctx, func() error {
		v, err := sh.look(ctx)
		if err != nil {
			return err
		}
		rival, ok := v.find(surveyID)
		if !ok {
			survey, err = sh.noteGlobals(ctx, surveyID)
			return err
		}
		if v.owned(ctx, rival) {
			return errors.Join(errTaken, v.err)
		}
		// Its process died while migrating.
		for _, e := range v.entries {
			if e.State == inventory.Building && e.Owner == rival.Owner {
				_ = v.awaitOwner(ctx, e) // if it stays, so do its globals
			}
		}
		if mine, err := sh.move(ctx, &rival, inventory.Memo, ""); err != nil {
			return err
		} else if mine {
			_ = sh.dropGlobalsSince(ctx, rival) // as in watchingGlobals
			if err := sh.ledger.Remove(ctx, rival); err != nil {
				return err
			}
		}
		return errTaken
	})
	return survey, err
}

// noteGlobals adds a memo of the globals that there are now.
func (sh *shift) noteGlobals(ctx context.Context, id string) (Entry, error) {
	globals, err := sh.admin.(Globals).Globals(ctx)
	if err != nil {
		return Entry{}, err
	}
	note, err := json.Marshal(globals)
	if err != nil {
		return Entry{}, err
	}
	e := Entry{ID: id, State: inventory.Memo, Owner: sh.owner, Stamp: now(), Note: string(note)}
	added, err := sh.ledger.Add(ctx, e)
	if err == nil && !added {
		err = errTaken
	}
	return e, err
}

// globalsSince returns the memo's globals, and those that it lacks.
func (sh *shift) globalsSince(ctx context.Context, memo Entry) (before, made []string, err error) {
	if err := json.Unmarshal([]byte(memo.Note), &before); err != nil {
		return nil, nil, fmt.Errorf("reading the ledger's %s: %w", memo.ID, err)
	}
	globals, err := sh.admin.(Globals).Globals(ctx)
	return before, slices.DeleteFunc(globals, func(g string) bool { return slices.Contains(before, g) }), err
}

func (sh *shift) dropGlobalsSince(ctx context.Context, memo Entry) error {
	before, made, err := sh.globalsSince(ctx, memo)
	if err != nil || len(made) == 0 {
		return err
	}
	if restorer, ok := sh.admin.(Restorer); ok {
		err = restorer.Restore(ctx, before)
	}
	return errors.Join(err, sh.admin.(Globals).DropGlobals(ctx, made))
}
