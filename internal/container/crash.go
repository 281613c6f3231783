package container

import (
	"context"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
)

// watchForCrash arranges for the work of a failed test's cleanup to be done
// even if the process crashes, as it does at go test's timeout. It replaces what
// an earlier call arranged.
func (a *acquisition) watchForCrash() error {
	a.stopWatching()
	if a.owned != nil && !a.owned.exists() {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if c := a.container; c != nil && !a.hideOutput {
		// Showing output is optional, so a reporter that cannot start does not fail the
		// test.
		stop, _ := crash.Watch(a.test, containerOutput{
			RunDir: a.run.Dir, Endpoint: a.engine.Endpoint(), ID: c.ID, Image: c.image, TTY: c.tty, Since: a.since,
		})
		a.watches = append(a.watches, stop)
	}
	if !a.keepRequested || a.owned == nil {
		return nil
	}
	stop, err := a.owned.note.KeepOnCrash(a.keptMessage())
	a.watches = append(a.watches, stop)
	return err
}

func (a *acquisition) stopWatching() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, stop := range a.watches {
		stop()
	}
	a.watches = nil
}

func init() { crash.Declare[containerOutput]() }

// containerOutput is what the crash reporter needs to show a container's last output.
type containerOutput struct {
	RunDir           string
	Endpoint         engine.Endpoint
	ID, Image, Since string
	TTY              bool
}

func (o containerOutput) Protect() func() { return run.Record{Dir: o.RunDir}.DelayReaping() }

func (o containerOutput) AfterCrash(ctx context.Context) (string, error) {
	c := &Container{ID: o.ID, image: o.Image, tty: o.TTY}
	var err error
	if c.engine, err = engine.Open(ctx, o.Endpoint); err != nil {
		return "", fmt.Errorf("reading the output of %s: %w", c.describe(), err)
	}
	return c.lastOutput(ctx, o.Since), nil
}
