package container

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// acquisition is the state of one call such as [Start] or [NewVolume]: where it makes
// things, for whom, and what it has made so far.
type acquisition struct {
	engine *engine.Engine
	run    *run.Run
	test   string
	report engine.Reporter
	// These are set as soon as there is something to clean up.
	owned     *ownership
	container *Container
	// since is when the test joined a shared server. Earlier output belongs to other tests.
	since string
	// hideOutput is set for a shared database server. Its output comes from many tests, and
	// each lease shows its own lines instead.
	hideOutput bool

	keepRequested bool
	mu            sync.Mutex // a container may be restarted from any goroutine
	watches       []func()   // each cancels one request to the crash reporter
}

// acquire registers a cleanup with owner, and then calls inner to make the fixture. The
// cleanup also removes whatever inner has made before it failed. Errors are prefixed with
// what.
func acquire[H any](ctx context.Context, owner fixture.Owner, e *engine.Engine, what string, inner func(*acquisition) (H, error)) (handle H, err error) {
	r, err := run.Current()
	if err != nil {
		return handle, err
	}
	a := &acquisition{engine: e, run: r, test: owner.Name(), keepRequested: owner.KeepRequested(), report: owner.Progress}
	explained := false // true if the acquisition's error already shows the container's output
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
			return errors.Join(a.owned.note.KeepNow(ctx), a.container.disconnect(ctx))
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

// keptMessage tells the user what was kept. The address ends its line, so that it is easy
// to copy.
func (a *acquisition) keptMessage() string {
	return fmt.Sprintf("kept %s %s%s\n`zukhruf prune` removes it", a.owned.note.Kind, a.owned.name(), a.container.howToConnect())
}

func (a *acquisition) release(ctx context.Context) error {
	return errors.Join(a.owned.remove(ctx), a.container.disconnect(ctx))
}
