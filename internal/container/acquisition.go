package container

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// acquisition is what the inner functions of one acquisition share.
type acquisition struct {
	engine *engine.Engine
	run    *run.Run
	test   string
	report engine.Reporter
	// What the test must clean up, set as soon as there is something.
	owned     *ownership
	container *Container
	// When the test joined a shared server, whose earlier output is other tests'.
	since string
	// A shared database server's output is many tests', and each lease shows its own lines.
	hideOutput bool

	keepRequested bool
	mu            sync.Mutex // a container may be restarted from any goroutine
	watches       []func()   // each stops one thing that is to be done after a crash
}

// acquire runs an acquisition's inner function and registers its cleanup, which
// also removes whatever a failed one has made. What starts its error's message.
func acquire[H any](ctx context.Context, owner fixture.Owner, e *engine.Engine, what string, inner func(*acquisition) (H, error)) (handle H, err error) {
	r, err := run.Current()
	if err != nil {
		return handle, err
	}
	a := &acquisition{engine: e, run: r, test: owner.Name(), keepRequested: owner.KeepRequested(), report: owner.Progress}
	explained := false // the acquisition has failed with an error, which holds any output
	// Registered first, so that it also runs if a readiness check panics or ends the test.
	owner.OnEnd(what, func(ctx context.Context, end fixture.Ending) error {
		if !explained && !a.hideOutput && a.container != nil && end.Failed() {
			if output := a.container.lastOutput(ctx, a.since); output != "" {
				end.Log(output)
			}
		}
		if a.owned.exists() && end.Keep() {
			end.Log(a.keptMessage())
			a.stopWatching()
			return errors.Join(a.owned.keep(), a.container.disconnect(ctx))
		}
		a.stopWatching()
		return a.release(ctx)
	})
	if handle, err = inner(a); err == nil {
		err = a.watchForCrash()
	}
	if err != nil {
		explained = true
		return handle, fmt.Errorf("%s: %w", what, e.Explain(ctx, fixture.Explain(ctx, err)))
	}
	if a.container != nil && a.keepRequested {
		a.container.restarted = a.watchForCrash // its ports may have changed
	}
	return handle, nil
}

// keptMessage ends a line after the address, so that nothing sticks to it when it is copied.
func (a *acquisition) keptMessage() string {
	return fmt.Sprintf("kept %s %s%s\n`zukhruf prune` removes it", a.owned.note.Kind, a.owned.name(), a.container.howToConnect())
}

func (a *acquisition) release(ctx context.Context) error {
	return errors.Join(a.owned.remove(ctx), a.container.disconnect(ctx))
}

// ownership is a run's hold on one thing. A nil one holds nothing.
type ownership struct {
	note    *run.Note
	path    string // a directory's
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

func (o *ownership) keep() error { return o.note.Advance(run.Kept) }

// create makes one of the engine's objects for the run. The note comes first,
// so that a lost reply leaks nothing.
func (a *acquisition) create(ctx context.Context, kind run.Kind, name string, call func() (id string, err error)) (string, error) {
	note, err := a.run.Intend(a.engine, kind, name, a.test)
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

// removeIfMade looks for the object of a create that got no answer. If it is
// not there yet, or cannot be removed, the note stays for the reaper.
func (a *acquisition) removeIfMade(ctx context.Context, note *run.Note) {
	objects, _ := run.Objects(ctx, a.engine, a.run.ID)
	for _, o := range objects {
		// A name that the user chose may be that of another test's container.
		if o.Kind == note.Kind && o.Name == note.Name && run.Names(o.Name) && run.Remove(ctx, a.engine, o.Kind, o.ID) == nil {
			_ = note.Forget() // a note too many only costs the reaper a look
		}
	}
}
