package docker

import (
	"context"
	"errors"
	"fmt"
	"testing"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Engine is a Docker or Podman engine that has answered. It is not tied to the
// test that asked for it, and every handle stays with the engine that made it.
type Engine struct{ ref }

type ref = engine.Ref // embedded under this unexported name

// Default returns the engine that the Docker CLI would select now: that of
// DOCKER_HOST, DOCKER_CONTEXT, the current context, or the default socket. It
// fails the test if that engine does not answer, and never tries another.
func Default(t testing.TB) *Engine {
	t.Helper()
	return open(t, "")
}

// Ping returns nil if the engine of [Default] answers, and otherwise says why it does not.
// No fixture ever skips a test, so a test whose author wants that asks first:
//
//	if err := docker.Ping(t.Context()); err != nil {
//		t.Skip(err)
//	}
func Ping(ctx context.Context) error {
	endpoint, _, err := engine.Select()
	if err != nil {
		return engine.Required(err)
	}
	_, err = engine.Open(ctx, endpoint)
	return err
}

// At returns the engine at host, which is a DOCKER_HOST value: unix://,
// npipe://, tcp:// or ssh://.
func At(t testing.TB, host string) *Engine {
	t.Helper()
	if host == "" {
		t.Fatal(engine.Required(errors.New("the host is empty")))
	}
	return open(t, host)
}

func open(t testing.TB, host string) *Engine {
	t.Helper()
	return acquire.Do(t, "", func(ctx context.Context, owner fixture.Owner) (*Engine, error) {
		e, err := core.OpenEngine(ctx, owner, host)
		if errors.Is(err, engine.ErrRequired) {
			err = fmt.Errorf("%w\nStart an engine, or name one in DOCKER_HOST; zukhruf doctor says what is wrong. Code that only calls the engine "+
				"can be tested on the emulator, with zukhruf-docker-tests -emulate.\n%s", err, engine.SkipAdvice)
		}
		return &Engine{engine.RefTo(e)}, err
	})
}

func (e *Engine) inner() *engine.Engine { return engine.Of(e) }

// acquireOn calls one of package container's constructors for a test.
func acquireOn[H any](t testing.TB, e *Engine, create func(context.Context, fixture.Owner, *engine.Engine) (H, error)) H {
	t.Helper()
	return acquire.Do(t, "", func(ctx context.Context, owner fixture.Owner) (H, error) { return create(ctx, owner, e.inner()) })
}

// acquireWith is acquireOn for a constructor that takes options.
func acquireWith[O, H any](t testing.TB, e *Engine, create func(context.Context, fixture.Owner, *engine.Engine, O) (H, error), o O) H {
	t.Helper()
	return acquire.Do(t, "", func(ctx context.Context, owner fixture.Owner) (H, error) { return create(ctx, owner, e.inner(), o) })
}

// Defaults holds what a container gets unless its options say otherwise.
type Defaults struct {
	Memory int64             // bytes; 0 where the engine cannot limit memory
	CPUs   float64           // 0 where the engine cannot limit CPU time
	Labels map[string]string // the labels that mark it as this run's
}

// Defaults returns the default resources and the run's labels, for use with
// another container API. Containers, volumes, networks and images with these
// labels are removed when the run ends.
//
// It panics if the run's record can no longer be written, because then nothing would
// remove what has the labels.
func (e *Engine) Defaults() Defaults {
	r, err := run.Current()
	if err == nil {
		err = r.NoteLabels(e.inner())
	}
	if err != nil {
		panic(err)
	}
	limits := core.DefaultResources(e.inner())
	return Defaults{Memory: limits.Memory, CPUs: limits.CPUs, Labels: r.Labels()}
}
