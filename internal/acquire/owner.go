package acquire

import (
	"context"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// Do is a whole acquisition on an engine or a server. It calls create with the
// test as the fixture's owner, and returns the handle or fails the test. What
// starts the error's message, unless it is empty.
func Do[H any](t testing.TB, what string, create func(context.Context, fixture.Owner) (H, error)) H {
	t.Helper()
	OutsideBubble(t)
	owner := &testOwner{t: t, keepRequested: KeepRequested(t)}
	// The owner only collects lines. They are logged here, so that they show the user's own line as their source.
	t.Cleanup(func() {
		t.Helper()
		end := &testEnding{t: t}
		err := owner.Run(end)
		for _, line := range end.lines {
			t.Log(line)
		}
		if end.couldKeep {
			hintAtKeeping(t)
		}
		if err != nil {
			t.Error(err)
		}
	})
	ctx, cancel := Context(t)
	defer cancel()
	handle, err := create(ctx, owner)
	for _, line := range owner.lines {
		t.Log(line)
	}
	if err != nil && what == "" {
		t.Fatal(fixture.Explain(ctx, err))
	} else if err != nil {
		t.Fatalf("%s: %v", what, fixture.Explain(ctx, err))
	}
	return handle
}

// With is [Do] for a constructor that takes options.
func With[O, H any](t testing.TB, what string, create func(context.Context, fixture.Owner, O) (H, error), o O) H {
	t.Helper()
	return Do(t, what, func(ctx context.Context, owner fixture.Owner) (H, error) { return create(ctx, owner, o) })
}

type testOwner struct {
	fixture.Cleanups
	t             testing.TB
	keepRequested bool
	lines         []string
}

func (o *testOwner) Name() string                         { return o.t.Name() }
func (o *testOwner) KeepRequested() bool                  { return o.keepRequested }
func (o *testOwner) Progress(status func() string) func() { return Progress(o.t, status) }
func (o *testOwner) Log(line string)                      { o.lines = append(o.lines, line) }

type testEnding struct {
	t         testing.TB
	lines     []string
	couldKeep bool // the test has failed with something to keep, but the user has not asked for that
}

func (e *testEnding) Failed() bool    { return Failed(e.t) }
func (e *testEnding) Log(line string) { e.lines = append(e.lines, line) }

func (e *testEnding) Keep() bool {
	if !e.Failed() {
		return false
	}
	requested, _ := KeepSetting() // the acquisition has reported a bad value
	e.couldKeep = !requested
	return requested
}
