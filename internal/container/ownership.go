package container

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// ownership is one resource that the run owns, with its note and the function that removes
// it. A nil *ownership owns nothing.
type ownership struct {
	note    *run.Note
	path    string // set only for a directory
	ended   atomic.Bool
	cleanup func(context.Context) error
}

func own(note *run.Note, remove func(context.Context) error) *ownership {
	o := &ownership{note: note}
	o.cleanup = fixture.Once(func(ctx context.Context) error {
		err := remove(ctx)
		o.ended.Store(err == nil)
		return err
	})
	return o
}

func (o *ownership) exists() bool { return o != nil && !o.ended.Load() }

func (o *ownership) name() string {
	if o.path != "" {
		return o.path
	}
	return o.note.Name
}

func (o *ownership) remove(ctx context.Context) error {
	if o == nil {
		return nil
	}
	return o.cleanup(ctx)
}

// create makes one of the engine's objects for the run. The note comes first,
// so that a lost reply leaks nothing.
func (a *acquisition) create(ctx context.Context, kind run.Kind, name string, call func() (id string, err error)) (string, error) {
	note, err := a.run.NotePending(a.engine, kind, name, a.test)
	if err != nil {
		return "", err
	}
	id, err := call()
	if engine.Refused(err) {
		return "", errors.Join(err, note.Forget())
	} else if err != nil {
		a.removeIfMade(ctx, note)
		return "", err
	}
	a.owned = own(note, func(ctx context.Context) error {
		if err := run.Remove(ctx, a.engine, kind, id); err != nil {
			return err
		}
		return note.Forget()
	})
	return id, note.Advance(run.Made)
}

// removeIfMade removes the object of a create call that got no answer. If the object is
// not there yet, or cannot be removed, the note stays for the reaper.
func (a *acquisition) removeIfMade(ctx context.Context, note *run.Note) {
	objects, _ := run.Objects(ctx, a.engine, a.run.ID)
	for _, o := range objects {
		// A name that the user chose may be that of another test's container.
		if o.Kind == note.Kind && o.Name == note.Name && run.HasRunName(o.Name) && run.Remove(ctx, a.engine, o.Kind, o.ID) == nil {
			_ = note.Forget() // a leftover note only costs the reaper a listing
		}
	}
}
