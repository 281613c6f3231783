package docker_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestAnExitedContainerKeepsItsLogsUntilCleanup(t *testing.T) {
	t.Parallel()
	c := eng.Start(t, probing("say out + warn err + exit 3"))
	expect.Equal(t, "the exit code", expect.Value(c.Wait(t.Context()))(t), 3)
	if logs := expect.Value(c.Logs(t.Context()))(t); logs != "out\nerr\n" && logs != "err\nout\n" {
		t.Errorf("the logs are %q", logs)
	}
	expect.NoError(t, c.Cleanup(t.Context()))
	expect.NoError(t, c.Cleanup(t.Context()))
	wantGone(t, c.ID)
}

func TestCleanupTakesAnonymousVolumesAndSaysNothing(t *testing.T) {
	t.Parallel()
	for _, acquire := range []func(testing.TB) *docker.Container{
		func(t testing.TB) *docker.Container { return eng.Start(t, probing("hang")) },
		func(t testing.TB) *docker.Container { return eng.Serve(t, serving("http 80 x + hang")).Container },
	} {
		var found container.InspectResponse
		outcome := spytest.Run(t, func(spy testing.TB) { found = inspect(t, acquire(spy).ID) })
		for line := range strings.Lines(outcome.Log) {
			if !strings.HasPrefix(line, "waiting for") && !strings.HasPrefix(line, "starting") { // progress, on a slow machine
				t.Errorf("a passing test logged %q", line)
			}
		}
		wantGone(t, found.ID)
		if onCluster { // where an image's volume is no object of its own
			continue
		}
		if _, err := api.VolumeInspect(t.Context(), found.Mounts[0].Name, client.VolumeInspectOptions{}); !errdefs.IsNotFound(err) {
			t.Errorf("the anonymous volume is left: %v", err)
		}
	}
}

func TestAContainerThatSomebodyElseRemovedIsNoFailure(t *testing.T) {
	t.Parallel()
	c := eng.Start(t, probing("hang"))
	removed := make(chan error)
	go func() {
		_, err := api.ContainerRemove(t.Context(), c.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		removed <- err
	}()
	expect.NoError(t, c.Cleanup(t.Context()))
	<-removed
	wantGone(t, c.ID)
}

func TestOptionsTakeEffect(t *testing.T) {
	t.Parallel()
	o := probing("whereami + getenv A + getenv S")
	o.Hostname, o.User, o.WorkDir = "app", "7", "/anonymous"
	o.Env, o.Secrets = map[string]string{"A": `a b="$c"`}, map[string]string{"S": "s"}
	expect.Equal(t, "the output", eng.Run(t, o), "app 7 /anonymous\na b=\"$c\"\ns")

	o = docker.Options{Image: image, Entrypoint: steps("say"), Command: []string{"entered"}}
	expect.Equal(t, "the output", eng.Run(t, o), "entered")
}

func TestDefaultsLimitAndLabelAContainer(t *testing.T) {
	t.Parallel()
	o := probing("idle")
	o.Labels = map[string]string{"mine": "1", label.Run: "forged", label.Shared: "1"}
	found, defaults := inspect(t, eng.Start(t, o).ID), eng.Defaults()
	expect.Equal(t, "the default memory", defaults.Memory, 1<<30)
	expect.Equal(t, "the default CPUs", defaults.CPUs, 1)
	expect.Equal(t, "the memory", found.HostConfig.Memory, 1<<30)
	expect.Equal(t, "the CPUs", found.HostConfig.NanoCPUs, 1e9)
	expect.Equal(t, "sharing the host's IPC", found.HostConfig.IpcMode.IsHost(), false)
	expect.Equal(t, "the published ports", len(found.HostConfig.PortBindings), 0)
	expect.Equal(t, "the user's label", found.Config.Labels["mine"], "1")
	expect.Equal(t, "the run label", found.Config.Labels[label.Run], defaults.Labels[label.Run])
	expect.Equal(t, "the shared label", found.Config.Labels[label.Shared], "")
}

func TestLimitsCanBeChangedOrLifted(t *testing.T) {
	t.Parallel()
	o := probing("idle")
	o.Memory, o.CPUs, o.IPCHost, o.Swappiness = docker.Unlimited, 0.5, true, new(0)
	if onCluster { // baseline pod security refuses the first, and a pod lacks the second
		o.IPCHost, o.Swappiness = false, nil
	}
	o.Tmpfs = map[string]string{"/scratch": "size=1m"}
	o.Edit = func(r *container.CreateRequest) { r.StopSignal = "SIGUSR1" }
	found := inspect(t, eng.Start(t, o).ID)
	expect.Equal(t, "the memory", found.HostConfig.Memory, 0)
	expect.Equal(t, "the CPUs", found.HostConfig.NanoCPUs, 5e8)
	expect.Equal(t, "sharing the host's IPC", found.HostConfig.IpcMode.IsHost(), o.IPCHost)
	expect.Equal(t, "the tmpfs", strings.Contains(found.HostConfig.Tmpfs["/scratch"], "size=1m"), true)
	expect.Equal(t, "the edited stop signal", found.Config.StopSignal == "SIGUSR1" || found.Config.StopSignal == "10", true)
}

func TestRunReturnsStandardOutputAndLeavesNothing(t *testing.T) {
	t.Parallel()
	o := marked(probing("say one + warn noise + say"))
	expect.Equal(t, "the output", eng.Run(t, o), "one\n")
	expect.Equal(t, "the containers left", len(containersLike(t, o)), 0)
	expect.Equal(t, "the length of a long output", len(eng.Run(t, probing("flood 1000000 ab"))), 2000000)
}

func TestRunFailsWithTheExitCodeAndStandardError(t *testing.T) {
	t.Parallel()
	o := marked(probing("warn it-broke + exit 4"))
	spytest.Fails(t, func(t testing.TB) { eng.Run(t, o) }, "exited with code 4", "it-broke")
	expect.Equal(t, "the containers left", len(containersLike(t, o)), 0)
}

func TestAFailedTestShowsTheTailOfItsContainers(t *testing.T) {
	t.Parallel()
	log := spytest.Fails(t, func(spy testing.TB) {
		c := eng.Start(spy, docker.Options{Image: image, Command: []string{"say", "first", "+", "flood", "100", "x\n", "+", "say", "last"}})
		expect.Value(c.Wait(t.Context()))(t)
		spy.Error("an assertion failed")
	}, "the last output of", "x\nlast")
	expect.Equal(t, "showing the first line", strings.Contains(log, "first"), false)
}

func TestKillSendsTheSignal(t *testing.T) {
	t.Parallel()
	c := eng.Serve(t, serving("http 80 x + idle + say terminated + hang"))
	expect.NoError(t, c.Kill(t.Context(), "TERM"))
	expect.Eventually(t, func() error { return docker.ReadyLog("^terminated$")(t.Context(), c) })
	expect.NoError(t, c.Kill(t.Context(), ""))
	state := inspect(t, c.ID).State
	expect.Equal(t, "the status", state.Status, container.StateExited)
	expect.Equal(t, "the exit code", state.ExitCode, 137)
	expect.ErrorContains(t, c.Kill(t.Context(), ""), "running")
}

func TestStopIsGracefulUntilItsGraceEnds(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]int{"idle + exit 5": 5, "hang": 137} {
		c := eng.Serve(t, serving("http 80 x + "+script))
		grace := time.Minute
		if want == 137 {
			grace = 0
		}
		expect.NoError(t, c.Stop(t.Context(), grace))
		expect.Equal(t, "the exit code of "+script, expect.Value(c.Wait(t.Context()))(t), want)
	}
}

func TestPauseFreezesAContainerAndCleanupStillRemovesIt(t *testing.T) {
	t.Parallel()
	c := eng.Start(t, probing("idle"))
	expect.NoError(t, c.Pause(t.Context()))
	expect.Equal(t, "the status", inspect(t, c.ID).State.Status, container.StatePaused)
	expect.NoError(t, c.Unpause(t.Context()))
	expect.Equal(t, "the output", expect.Value(c.Exec(t.Context(), steps("say awake")...))(t).Stdout, "awake\n")
	expect.NoError(t, c.Pause(t.Context()))
	expect.NoError(t, c.Cleanup(t.Context()))
	wantGone(t, c.ID)
}

func TestFollowLogsStreamsUntilTheExit(t *testing.T) {
	t.Parallel()
	c := eng.Start(t, probing("say before + await /go + say after + warn aside"))
	stdout, sink := io.Pipe()
	var stderr strings.Builder
	go func() { sink.CloseWithError(c.FollowLogs(t.Context(), sink, &stderr)) }()
	first := make([]byte, len("before\n"))
	expect.Value(io.ReadFull(stdout, first))(t)
	if err := c.CopyTo(t.Context(), docker.File{Target: "/go"}); !onCluster { // in a pod, the exit may kill the copy's tar
		expect.NoError(t, err)
	}
	output := string(first) + string(expect.Value(io.ReadAll(stdout))(t))
	if onCluster { // a pod's log has both streams
		expect.Contains(t, output, "before\n", "after\n", "aside\n")
		return
	}
	expect.Equal(t, "the output", output, "before\nafter\n")
	expect.Equal(t, "the standard error", stderr.String(), "aside\n")
}

func TestExecGivesBothStreamsAndTheExitCode(t *testing.T) {
	t.Parallel()
	c := eng.Start(t, probing("idle"))
	got, err := c.Exec(t.Context(), steps("say out + warn err + exit 9")...)
	expect.Equal(t, "the result", got, docker.Result{Stdout: "out\n", Stderr: "err\n", ExitCode: 9})
	if exit, isExit := errors.AsType[*docker.ExitError](err); !isExit || exit.ExitCode != 9 || exit.Stderr != "err" {
		t.Errorf("the error is %#v", err)
	}
	large := expect.Value(c.Exec(t.Context(), steps("flood 3000000 x")...))(t)
	expect.Equal(t, "a large output arriving whole, with no frame headers", large.Stdout == strings.Repeat("x", 3000000), true)
	_, err = c.Exec(t.Context())
	expect.ErrorContains(t, err, "no command")
}

func TestCommandTakesInputEnvironmentAndUser(t *testing.T) {
	t.Parallel()
	o := probing("idle")
	o.Hostname = "app"
	if onCluster {
		o.User = "7"
	}
	c := eng.Start(t, o)
	input := strings.Repeat("\x00\xff line\n", 200000)
	cmd := c.Command(t.Context(), steps("whereami + getenv A + copy")...)
	cmd.Env, cmd.User, cmd.Dir, cmd.Stdin = []string{"A=b"}, "7", "/anonymous", strings.NewReader(input)
	if onCluster {
		cmd.User = "" // every command runs as the container's user
	}
	expect.Equal(t, "the output matching", string(expect.Value(cmd.Output())(t)) == "app 7 /anonymous\nb\n"+input, true)
	expect.ErrorContains(t, cmd.Run(), "started already")

	cmd = c.Command(t.Context(), steps("copy")...)
	cmd.Stdin = iotest.ErrReader(errors.New("the disk failed"))
	expect.ErrorContains(t, cmd.Run(), "the disk failed")

	ctx, cancel := context.WithCancel(t.Context())
	cmd = c.Command(ctx, steps("await /never")...)
	expect.NoError(t, cmd.Start())
	cancel()
	if err := cmd.Wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled command gave %v", err)
	}
}

func TestABadOptionIsNamedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(*docker.Options){
		"Options.Image is required":        func(o *docker.Options) { o.Image = "" },
		`Options.Image "No Such"`:          func(o *docker.Options) { o.Image = "No Such" },
		"Options.Memory is 512 bytes":      func(o *docker.Options) { o.Memory = 512 },
		"Options.CPUs is -2":               func(o *docker.Options) { o.CPUs = -2 },
		"Options.Swappiness is 101":        func(o *docker.Options) { o.Swappiness = new(101) },
		`"A=B" cannot be a variable's`:     func(o *docker.Options) { o.Env = map[string]string{"A=B": ""} },
		`Platform "amd64"`:                 func(o *docker.Options) { o.Platform = "amd64" },
		"Options.Port is required":         func(o *docker.Options) { o.Port = 0 },
		`"70000" is not a container's`:     func(o *docker.Options) { o.Port = 70000 },
		`"8080:80" is not a container's`:   func(o *docker.Options) { o.Ports = []string{"8080:80"} },
		`Target "data" is not an absolute`: func(o *docker.Options) { o.Mounts = []docker.Mount{{Source: "v", Target: "data"}} },
		`the volume "no-such-volume"`:      func(o *docker.Options) { o.Mounts = []docker.Mount{{Source: "no-such-volume", Target: "/d"}} },
		`the network "no-such-network"`:    func(o *docker.Options) { o.Networks = []docker.Link{{Network: "no-such-network"}} },
		"has a Source but no FS":           func(o *docker.Options) { o.Files = []docker.File{{Target: "/f", Source: "f"}} },
		"ReadyLog: error parsing regexp":   func(o *docker.Options) { o.Ready = docker.ReadyLog("(") },
		"is on the tmpfs /t": func(o *docker.Options) {
			o.Tmpfs, o.Files = map[string]string{"/t": ""}, []docker.File{{Target: "/t/f"}}
		},
	} {
		o := marked(serving("http 80 x + idle"))
		if edit(&o); onCluster && strings.HasPrefix(want, "the volume") {
			want = "mounting no-such-volume"
		}
		spytest.Fails(t, func(t testing.TB) { eng.Serve(t, o) }, want)
		expect.Equal(t, "the containers left after "+want, len(containersLike(t, o)), 0)
	}
	spytest.Fails(t, func(t testing.TB) { eng.Start(t, serving("idle")) }, "are for Serve and Reuse")
}

func TestAnUnknownImageIsNamed(t *testing.T) {
	t.Parallel()
	o := marked(docker.Options{Image: unpullable})
	want := "pulling image " + unpullable
	if onCluster {
		want = unpullable + ": the node cannot pull the image"
	}
	log := spytest.Fails(t, func(t testing.TB) { eng.Start(t, o) }, want)
	expect.Equal(t, "the number of messages", strings.Count(log, "container of")-strings.Count(log, "starting container of"), 1)
	expect.Equal(t, "the containers left", len(containersLike(t, o)), 0)
}

func TestANameClashLeavesTheOtherContainerAlone(t *testing.T) {
	t.Parallel()
	o := marked(probing("idle"))
	o.Name = "clash-" + o.Labels["test-mark"]
	first := eng.Start(t, o)
	spytest.Fails(t, func(t testing.TB) { eng.Start(t, o) }, "already in use")
	expect.Equal(t, "the first running", inspect(t, first.ID).State.Running, true)
}
