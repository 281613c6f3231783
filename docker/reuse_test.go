package docker_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// shared returns the options of a shared server that no other test has, and
// removes all that they make.
func shared(t *testing.T) docker.Options {
	o := marked(serving("http 80 hello + idle"))
	t.Cleanup(func() {
		for _, c := range containersLike(t, o) {
			expect.NoError(t, engine.Of(eng).RemoveContainer(context.Background(), c.ID))
		}
	})
	return o
}

func TestRacingAcquisitionsShareOneServerThatOutlivesThem(t *testing.T) {
	t.Parallel()
	o := shared(t)
	ids := make([]string, 8)
	checks := make([]int, len(ids))
	var racers sync.WaitGroup
	for i := range ids {
		racers.Go(func() {
			o := o
			o.Ready = func(ctx context.Context, s *docker.Service) error {
				checks[i]++
				return docker.ReadyHTTP("/")(ctx, s)
			}
			if outcome := spytest.Run(t, func(t testing.TB) { ids[i] = eng.Reuse(t, o).ID }); outcome.Failed {
				t.Error(outcome.Log)
			}
		})
	}
	racers.Wait()
	servers := containersLike(t, o)
	if len(servers) != 1 {
		t.Fatalf("there are %d servers", len(servers))
	}
	for i, id := range ids {
		expect.Equal(t, "the container", id, servers[0].ID)
		expect.Equal(t, "running the check", checks[i] > 0, true)
	}
	expect.Equal(t, "the state", servers[0].State, container.StateRunning)
	expect.Equal(t, "the shared label", servers[0].Labels[label.Shared], "1")
	expect.Equal(t, "the run label", servers[0].Labels[label.Run], "")
}

func TestOnlyTheConfigurationTellsServersApart(t *testing.T) {
	t.Parallel()
	o := shared(t)
	o.Env, o.Secrets = map[string]string{"A": "1", "B": "2"}, map[string]string{"PASSWORD": "first"}
	o.Files = []docker.File{{Target: "/config", Content: []byte("one")}}
	first := eng.Reuse(t, o)

	same := o
	same.Secrets, same.ReadyTimeout, same.Memory = map[string]string{"PASSWORD": "second"}, time.Hour, 1<<30
	again := eng.Reuse(t, same)
	expect.Equal(t, "the container", again.ID, first.ID)
	expect.Equal(t, "the password", again.Env["PASSWORD"], "first")

	for name, edit := range map[string]func(*docker.Options){
		"a variable": func(o *docker.Options) { o.Env = maps.Clone(o.Env); o.Env["B"] = "3" },
		"a file":     func(o *docker.Options) { o.Files = []docker.File{{Target: "/config", Content: []byte("two")}} },
		"an edit":    func(o *docker.Options) { o.Edit = func(r *container.CreateRequest) { r.StopSignal = "SIGINT" } },
	} {
		other := o
		edit(&other)
		expect.Equal(t, "sharing despite "+name, eng.Reuse(t, other).ID == first.ID, false)
	}
}

func TestAFailedCheckLeavesTheSharedServer(t *testing.T) {
	t.Parallel()
	o := shared(t)
	failing := o
	failing.Ready = func(context.Context, *docker.Service) error { return async.Permanent(errors.New("not like this")) }
	log := spytest.Fails(t, func(t testing.TB) { eng.Reuse(t, failing) }, "not like this")
	left := containersLike(t, o)
	expect.Contains(t, log, map[bool]string{false: "docker stop", true: "delete pod"}[onCluster], left[0].ID[:12])
	expect.Equal(t, "the container", eng.Reuse(t, o).ID, left[0].ID)
}

func TestAFailedTestShowsOnlyWhatASharedServerPrintedDuringIt(t *testing.T) {
	t.Parallel()
	o := shared(t)
	o.Command = strings.Fields("say earlier + await /go + say later + idle")
	o.Ready = docker.ReadyLog("earlier")
	log := spytest.Fails(t, func(spy testing.TB) {
		s := eng.Reuse(spy, o)
		expect.Value(s.Exec(t.Context(), steps("write /go now")...))(t)
		expect.NoError(t, async.Timebox(t.Context(), func(ctx context.Context) error {
			return docker.ReadyLog("later")(ctx, s)
		}, ready.Poll(time.Minute)))
		spy.Error("an assertion failed")
	}, "the last output of", "later")
	expect.Equal(t, "showing earlier output", strings.Contains(log, "earlier"), false)
}

func TestAContainerWithOurNameButNotOurLabelsIsLeftAlone(t *testing.T) {
	t.Parallel()
	o := shared(t)
	o.Name = "taken-" + o.Labels["test-mark"]
	other := eng.Serve(t, o)
	spytest.Fails(t, func(t testing.TB) { eng.Reuse(t, o) }, o.Name+" does not match the shared test configuration")
	expect.Equal(t, "its answer", get(t, other.Addr()), "hello")
}

func TestReuseMendsAServerInAnyState(t *testing.T) {
	t.Parallel()
	// unstarted replaces the server with one whose creator died before the start.
	unstarted := func(t *testing.T, s *docker.Service, autoRemove bool) string {
		found := inspect(t, s.ID)
		expect.NoError(t, s.Remove(t.Context()))
		wantGone(t, s.ID)
		found.HostConfig.AutoRemove = autoRemove
		return expect.Value(api.ContainerCreate(t.Context(), client.ContainerCreateOptions{Name: found.Name[1:], Config: found.Config, HostConfig: found.HostConfig}))(t).ID
	}
	// Each returns the container that must be kept, if any.
	for state, cause := range map[string]func(*testing.T, *docker.Service) string{
		"created": func(t *testing.T, s *docker.Service) string { return unstarted(t, s, true) },
		"paused":  func(t *testing.T, s *docker.Service) string { expect.NoError(t, s.Pause(t.Context())); return s.ID },
		"stopped": func(t *testing.T, s *docker.Service) string {
			expect.NoError(t, s.Stop(t.Context(), 0))
			wantGone(t, s.ID)
			return ""
		},
		"dying":   func(t *testing.T, s *docker.Service) string { expect.NoError(t, s.Kill(t.Context(), "")); return "" },
		"removed": func(t *testing.T, s *docker.Service) string { expect.NoError(t, s.Remove(t.Context())); return "" },
		"exited": func(t *testing.T, s *docker.Service) string {
			id := unstarted(t, s, false)
			expect.Value(api.ContainerStart(t.Context(), id, client.ContainerStartOptions{}))(t)
			expect.Value(api.ContainerStop(t.Context(), id, client.ContainerStopOptions{Timeout: new(0)}))(t)
			return ""
		},
	} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			o := shared(t)
			kept := cause(t, eng.Reuse(t, o))
			s := eng.Reuse(t, o)
			expect.Equal(t, "the answer", get(t, s.Addr()), "hello")
			expect.Equal(t, "the servers", len(containersLike(t, o)), 1)
			if kept != "" && !onCluster { // a pod cannot be created without being started
				expect.Equal(t, "the container", s.ID, kept)
			}
		})
	}
}

func TestReuseRefusesWhatBelongsToARun(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(*docker.Options){
		"the volume":    func(o *docker.Options) { o.Mounts = []docker.Mount{{Source: eng.Volume(t).Name, Target: "/d"}} },
		"the directory": func(o *docker.Options) { o.Mounts = []docker.Mount{{Source: eng.Directory(t).Path, Target: "/d"}} },
		"the network":   func(o *docker.Options) { o.Networks = []docker.Link{{Network: eng.Network(t).Name}} },
	} {
		o := shared(t)
		edit(&o)
		spytest.Fails(t, func(t testing.TB) { eng.Reuse(t, o) }, want, "belongs to a run")
		expect.Equal(t, "the containers left", len(containersLike(t, o)), 0)
	}
}
