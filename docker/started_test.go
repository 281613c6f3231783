package docker_test

import (
	"context"
	"errors"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// awaitingItsAddress describes a server that does not listen until it has been told
// its published address, as Kafka must be. Each call of Started is added to told.
func awaitingItsAddress(told *[]string) docker.Options {
	o := marked(serving("await /address + http 80 hello + idle"))
	o.Started = func(ctx context.Context, s *docker.Service) error {
		*told = append(*told, s.Addr())
		return s.CopyTo(ctx, docker.File{Target: "/address", Content: []byte(s.Addr())})
	}
	o.Ready = docker.ReadyHTTP("/")
	return o
}

func TestStartedRunsBeforeReadinessAndAgainAfterARestart(t *testing.T) {
	t.Parallel()
	var told []string
	s := eng.Serve(t, awaitingItsAddress(&told))
	first := s.Addr()
	expect.NoError(t, s.Restart(t.Context(), 0))
	if len(told) != 2 || told[0] != first || told[1] != s.Addr() {
		t.Errorf("Started saw %q, want %s and then %s", told, first, s.Addr())
	}
	expect.Equal(t, "the page", get(t, s.Addr()), "hello")
}

func TestStartedRunsOnEveryReuse(t *testing.T) {
	t.Parallel()
	var told []string
	o := awaitingItsAddress(&told)
	first := eng.Reuse(t, o)
	t.Cleanup(func() { expect.NoError(t, first.Remove(context.Background())) })
	expect.Equal(t, "the second server", eng.Reuse(t, o).ID, first.ID)
	expect.Equal(t, "the calls of Started", len(told), 2)
}

func TestAnErrorFromStartedEndsTheAcquisition(t *testing.T) {
	t.Parallel()
	o, calls := marked(serving("http 80 hello + idle")), 0
	o.Started = func(context.Context, *docker.Service) error {
		calls++
		return errors.New("no licence")
	}
	spytest.Fails(t, func(t testing.TB) { eng.Serve(t, o) }, "Options.Started: no licence")
	expect.Equal(t, "the calls of Started", calls, 1)
	expect.Equal(t, "the containers left", len(containersLike(t, o)), 0)

	o.Port = 0
	spytest.Fails(t, func(t testing.TB) { eng.Start(t, o) }, "Started and Ready are for Serve and Reuse")
}
