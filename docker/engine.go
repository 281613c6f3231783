package docker

import (
	"context"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// recoveryTimeout is the longest that old debris may hold up a test.
const recoveryTimeout = 30 * time.Second

// Engine is a Docker or Podman engine that has answered. It is not tied to the
// test that asked for it, and every handle stays with the engine that made it.
type Engine engine.Engine

// Default returns the engine that the Docker CLI would select now: that of
// DOCKER_HOST, DOCKER_CONTEXT, the current context, or the default socket. It
// fails the test if that engine does not answer, and never tries another.
func Default(t testing.TB) *Engine {
	t.Helper()
	endpoint, _, err := engine.Select()
	return open(t, endpoint, err)
}

// At returns the engine at host, which is a DOCKER_HOST value: unix://,
// npipe://, tcp:// or ssh://.
func At(t testing.TB, host string) *Engine {
	t.Helper()
	endpoint, err := engine.FromHost(host)
	return open(t, endpoint, err)
}

func open(t testing.TB, endpoint engine.Endpoint, err error) *Engine {
	t.Helper()
	acquire.OutsideBubble(t)
	if err != nil {
		t.Fatal(engine.Required(err))
	}
	ctx, cancel := acquire.Context(t)
	defer cancel()
	// The watchdog starts while the engine answers.
	var r *run.Run
	begun := make(chan error)
	go func() {
		var err error
		r, err = run.Current()
		begun <- err
	}()
	e, err := engine.Open(ctx, endpoint)
	if runErr := <-begun; err == nil {
		err = runErr
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel = context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	if err := r.Recover(ctx, e); err != nil {
		t.Logf("warning: %v", err)
	}
	return (*Engine)(e)
}

func (e *Engine) inner() *engine.Engine { return (*engine.Engine)(e) }

// Defaults is what a container gets unless its options say otherwise.
type Defaults struct {
	Memory int64             // bytes; 0 where the engine cannot limit memory
	CPUs   float64           // 0 where the engine cannot limit CPU time
	Labels map[string]string // the run's
}

// Defaults returns the default resources and the run's labels, for use with
// another container API. Containers, volumes, networks and images with these
// labels are removed when the run ends.
//
// It panics if the run's record can no longer be written, rather than return
// labels that nobody would act on.
func (e *Engine) Defaults() Defaults {
	r, err := run.Current()
	if err == nil {
		err = r.NoteLabels(e.inner())
	}
	if err != nil {
		panic(err)
	}
	d := defaultResources(e.inner())
	d.Labels = r.Labels()
	return d
}
