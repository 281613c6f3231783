package emulator_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func (d *daemon) freeze() *daemon {
	expect.NoError(d.t, d.SetClock(service.ClockChange{Set: time.Unix(2e9, 0), Freeze: new(true)}))
	return d
}

func (d *daemon) awaitWaits(n int) {
	d.t.Helper()
	expect.EventuallyTrue(d.t, fmt.Sprint(n, " held requests"), func() bool { return d.Waits() == n })
}

func TestAProgramSeesItsConfigurationOverItsImages(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{Images: map[string]emulator.Image{"app": {
		Entrypoint: []string{"serve"}, Cmd: []string{"--default"}, Env: []string{"A=image", "B=image", "C=image"}, User: "7", WorkingDir: "/srv",
		Program: func(_ context.Context, p *emulator.Process) int {
			_, err := p.Stat(".")
			fmt.Fprintln(p.Stdout, p.Args, p.Env[1:], p.Main, p.User, p.Dir, p.Hostname, err)
			fmt.Fprint(p.Stderr, "bye")
			return 256 + 3
		},
	}}})
	d.run("one", `"Cmd":["-v"],"Env":["A=own","C"],"Hostname":"box"`)
	equal(t, d.outcome("one"), "3 [serve -v] [HOSTNAME=box A=own B=image HOME=/] true 7 /srv box <nil>\nbye")
}

func TestTheStockProgramRunsItsCommands(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", `"Hostname":"host","Env":["K=v"]`)
	for command, want := range map[string]string{
		"true": "0 ", "/bin/false": "1 ", "echo -n a b": "0 a b", "hostname": "0 host\n", "cat /etc/hostname": "0 host\n", "cat": "0 ",
		"cat /nope": "1 cat: can't open '/nope': No such file or directory\n", "sleep 0.001": "0 ", "sleep x": "1 sleep: invalid number 'x'\n",
		"env": "0 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\nHOSTNAME=host\nK=v\nHOME=/root\n",
		"vi":  "127 vi: not found: Mockingbird's stock program has only a shell and everyday commands\n",
	} {
		equal(t, d.exec("box", strings.Fields(command)...), want)
	}
	d.must("POST /containers/box/kill?signal=HUP", "")
	equal(t, d.inspect("box", "State.Status"), "running")
	d.must("POST /containers/box/stop?t=-1", "")
	equal(t, d.outcome("box"), "0 ")
}

func TestSleepAndAStopsTimeoutRunOnTheEmulatorsClock(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock).freeze()
	d.run("short", `"Cmd":["sleep","1m"]`)
	d.run("long", `"Cmd":["sleep","infinity"]`)
	expect.NoError(t, d.Advance(time.Minute))
	equal(t, d.outcome("short"), "0 ")

	stopped := d.later("POST /containers/long/stop")
	d.awaitWaits(1)
	expect.NoError(t, d.Advance(9*time.Second))
	equal(t, d.inspect("long", "State.Status"), "running")
	expect.NoError(t, d.Advance(time.Second))
	equal(t, (<-stopped).status, http.StatusNoContent)
	equal(t, d.outcome("long"), "137 ")
}

func TestAProgramGetsSignalsAndItsOwnStopSignal(t *testing.T) {
	t.Parallel()
	d := startWith(t, func(_ context.Context, p *emulator.Process) int {
		for signal := range p.Signals {
			if fmt.Fprintf(p.Stdout, "%d ", signal); signal == syscall.SIGINT {
				return 5
			}
		}
		return 0
	})
	d.run("box", `"StopSignal":"SIGINT"`)
	d.must("POST /containers/box/kill?signal=usr1", "")
	d.must("POST /containers/box/restart", "")
	equal(t, d.inspect("box", "State.Status"), "running")
	d.must("POST /containers/box/stop", "")
	equal(t, d.outcome("box"), "5 10 2 2 ")
}

func TestAKilledProgramCanChangeNothing(t *testing.T) {
	t.Parallel()
	proceed, results := make(chan struct{}), make(chan error, 3)
	d := startWith(t, func(_ context.Context, p *emulator.Process) int {
		<-proceed
		_, writeErr := p.Stdout.Write([]byte("late"))
		_, listenErr := p.Listen(80)
		results <- writeErr
		results <- listenErr
		results <- p.WriteFile("/late", nil, 0o644)
		return 0
	})
	d.run("box", "")
	d.must("POST /containers/box/kill", "")
	close(proceed)
	for range cap(results) {
		if <-results == nil {
			t.Error("a killed program's call succeeded")
		}
	}
	equal(t, d.outcome("box"), "137 ")
}

func TestAPanicIsAnExit(t *testing.T) {
	t.Parallel()
	d := startWith(t, func(context.Context, *emulator.Process) int { panic("broken") })
	d.run("box", "")
	if got := d.outcome("box"); !strings.HasPrefix(got, "2 panic: broken\n") {
		t.Errorf("got %q", got)
	}
}

func TestAPausedProgramWaitsToWriteAndToExit(t *testing.T) {
	t.Parallel()
	proceed := make(chan struct{})
	d := startWith(t, func(_ context.Context, p *emulator.Process) int {
		<-proceed
		fmt.Fprint(p.Stdout, "thawed")
		return 4
	})
	d.run("box", "")
	d.must("POST /containers/box/pause", "")
	proceed <- struct{}{}
	equal(t, d.must("GET /containers/box/logs?stdout=1", "").body, "")
	equal(t, d.inspect("box", "State.Status"), "paused")
	d.must("POST /containers/box/unpause", "")
	equal(t, d.outcome("box"), "4 thawed")
}

func TestAutoRemoveTakesAnonymousVolumesAndAnswersWaiters(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{Images: map[string]emulator.Image{"app": {Program: emulator.Stock, Volumes: []string{"/data"}}}})
	d.create("box", `"Cmd":["false"],"HostConfig":{"AutoRemove":true,"Binds":["named:/kept"]}`)
	equal(t, len(d.must("GET /volumes", "").field("Volumes").([]any)), 2)
	removed := d.open("POST /containers/box/wait?condition=removed")
	d.must("POST /containers/box/start", "")
	body, err := io.ReadAll(removed)
	expect.NoError(t, err)
	equal(t, string(body), `{"StatusCode":1}`+"\n")
	equal(t, d.must("GET /volumes", "").text("Volumes.*.Name"), "[named]")
}

func TestARestartPolicyBacksOffAndGivesUp(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock).freeze()
	d.run("box", `"Cmd":["false"],"HostConfig":{"RestartPolicy":{"Name":"on-failure","MaximumRetryCount":2}}`)
	state := func() string { return d.inspect("box", "State.Status") + " " + d.inspect("box", "RestartCount") }
	expect.EventuallyTrue(t, "the first exit", func() bool { return state() == "restarting 1" })
	expect.NoError(t, d.Advance(100*time.Millisecond))
	expect.EventuallyTrue(t, "the second exit", func() bool { return state() == "restarting 2" })
	expect.NoError(t, d.Advance(199*time.Millisecond))
	equal(t, state(), "restarting 2")
	expect.NoError(t, d.Advance(time.Millisecond))
	expect.EventuallyTrue(t, "the last exit", func() bool { return state() == "exited 2" })

	d.run("always", `"Cmd":["true"],"HostConfig":{"RestartPolicy":{"Name":"always"}}`)
	expect.EventuallyTrue(t, "an exit", func() bool { return d.inspect("always", "State.Status") == "restarting" })
	d.must("POST /containers/always/stop", "")
	expect.NoError(t, d.Advance(time.Hour))
	equal(t, d.inspect("always", "State.Status"), "exited")
}

func TestHealthChecksRunAsExecs(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock).freeze()
	d.run("box", `"Healthcheck":{"Test":["CMD","cat","/ready"],"Interval":1000000000,"Retries":2}`)
	probes := 0
	probe := func() string {
		expect.NoError(t, d.Advance(time.Second))
		probes++
		expect.EventuallyTrue(t, "a result", func() bool {
			return len(d.must("GET /containers/box/json", "").field("State.Health.Log").([]any)) == probes
		})
		return d.inspect("box", "State.Health.Status")
	}
	equal(t, probe(), "starting")
	equal(t, probe(), "unhealthy")
	d.upload("/", file{"ready", "yes"})
	equal(t, probe(), "healthy")
	equal(t, d.inspect("box", "State.Health.Log.*.ExitCode"), "[1 1 0]")
	equal(t, d.must(`GET /containers/json?filters={"health":["healthy"]}`, "").text("*.Status"), "[Up 3 seconds (healthy)]")

	d.run("slow", `"Healthcheck":{"Test":["CMD","sleep","60"],"Interval":1000000000,"Timeout":20000000,"Retries":1}`)
	expect.NoError(t, d.Advance(1020*time.Millisecond))
	equal(t, d.inspect("slow", "State.Health.Log.*.Output"), "[Health check exceeded timeout (20ms)]")
}

func TestLogsFollowFromTheTailUntilTheExit(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock).freeze()
	d.run("box", `"Cmd":["cat"],"OpenStdin":true,"StdinOnce":true`)
	s, _ := d.upgrade("POST /containers/box/attach?stream=1&stdin=1&stdout=1", "", "one\ntwo\n")
	_, err := s.output.Discard(8 + len("one\ntwo\n"))
	expect.NoError(t, err)
	followed := d.open("GET /containers/box/logs?stdout=1&follow=1&tail=1&timestamps=1")
	expect.NoError(t, d.Advance(time.Second))
	fmt.Fprintln(s, "three")
	expect.NoError(t, s.CloseWrite())
	var got strings.Builder
	_, err = stdcopy.StdCopy(&got, nil, followed)
	expect.NoError(t, err)
	equal(t, got.String(), "2033-05-18T03:33:20.000000000Z two\n2033-05-18T03:33:21.000000000Z three\n")
	equal(t, d.must("GET /containers/box/logs?stdout=1&since=2000000000.5", "").body[8:], "three\n")
	equal(t, d.must("GET /containers/box/logs?stdout=1&tail=2&until=2000000000.5", "").body[8:], "two\n")
}

func TestAnAttachmentBeforeTheStartMissesNothing(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.create("plain", `"Cmd":["echo","hi"]`)
	d.create("terminal", `"Cmd":["echo","hi"],"Tty":true`)
	for name, want := range map[string]string{"plain": "\x01\x00\x00\x00\x00\x00\x00\x03hi\n", "terminal": "hi\r\n"} {
		s, _ := d.upgrade("POST /containers/"+name+"/attach?stream=1&stdout=1", "", "")
		d.must("POST /containers/"+name+"/start", "")
		equal(t, s.rest(t), want)
		equal(t, d.must("POST /containers/"+name+"/attach?logs=1&stdout=1", "").body, want)
	}
}

func TestAnExecEndsWithItsContainer(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", "")
	id := d.must("POST /containers/box/exec", `{"Cmd":["cat"],"AttachStdin":true,"AttachStdout":true}`).text("Id")
	s, _ := d.upgrade("POST /exec/"+id+"/start", "{}", "")
	equal(t, d.inspect("box", "ExecIDs"), "["+id+"]")
	d.must("POST /containers/box/kill", "")
	equal(t, s.rest(t), "")
	equal(t, d.must("GET /exec/"+id+"/json", "").text("ExitCode"), "137")
}

func TestAnExecStreamsMuchInputThrough(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", "")
	id := d.must("POST /containers/box/exec", `{"Cmd":["cat"],"AttachStdin":true,"AttachStdout":true}`).text("Id")
	s, _ := d.upgrade("POST /exec/"+id+"/start", "{}", "")
	input := strings.Repeat("0123456789\x00", 400_000)
	go func() {
		_, _ = io.WriteString(s, input) // a failure shows as missing output
		_ = s.CloseWrite()
	}()
	if got, _ := (reply{body: s.rest(t)}).frames(t); got != input {
		t.Errorf("got %d bytes of %d, or others", len(got), len(input))
	}
}

func TestEventsAreFilteredReplayedAndLive(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock).freeze()
	d.run("other", "")
	d.run("box", `"Labels":{"k":"v"}`)
	lines := bufio.NewScanner(d.open(`GET /v1.44/events?since=1&until=2000000005&filters={"label":["k=v"],"image":["app"]}`))
	d.must("DELETE /containers/box?force=1", "")
	expect.NoError(t, d.Advance(5*time.Second))
	var got []string
	for lines.Scan() {
		expect.NoError(t, conforms("SystemEvents", http.StatusOK, "", lines.Text()))
		r := reply{body: lines.Text()}
		got = append(got, r.text("status")+" "+r.text("Actor.Attributes.name")+" "+r.text("Actor.Attributes.exitCode"))
	}
	expect.NoError(t, lines.Err())
	equal(t, got, []string{"create box <nil>", "start box <nil>", "kill box <nil>", "die box 137", "destroy box <nil>"})
	r := d.must(`GET /events?until=2000000001&filters={"type":["network"],"event":["disconnect"]}`, "")
	equal(t, r.text("Actor.Attributes.name")+" "+r.text("status"), "bridge <nil>")
}

func TestACheckoutKillsProgramsAndRewindsFilesAndLogs(t *testing.T) {
	t.Parallel()
	ended := make(chan struct{})
	d := startWith(t, func(ctx context.Context, p *emulator.Process) int {
		if p.Main {
			defer close(ended)
		}
		return emulator.Stock(ctx, p)
	})
	d.run("box", "")
	d.upload("/tmp", file{"note", "before"})
	checkpoint, err := d.Checkpoint(service.MainBranch)
	expect.NoError(t, err)
	d.upload("/tmp", file{"note", "after"})
	expect.NoError(t, d.Checkout(service.MainBranch, checkpoint.ID))
	<-ended
	equal(t, d.outcome("box"), "137 ")
	equal(t, d.download("box", "/tmp/note"), []file{{"note", "before"}})
}

func TestARemovedImageComesBackWithItsProgram(t *testing.T) {
	t.Parallel()
	d := startWith(t, func(context.Context, *emulator.Process) int { return 9 })
	d.must("DELETE /images/app", "")
	d.must("POST /images/create?fromImage=docker.io/library/app&tag=latest", "")
	d.run("box", "")
	equal(t, d.outcome("box"), "9 ")
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for want, o := range map[string]emulator.Options{
		"must be lowercase":   {Images: map[string]emulator.Image{"App": {}}},
		"is also app:latest":  {Images: map[string]emulator.Image{"app": {}, "app:latest": {}}},
		"invalid port":        {Images: map[string]emulator.Image{"app": {ExposedPorts: []string{"http"}}}},
		"invalid signal":      {Images: map[string]emulator.Image{"app": {StopSignal: "NOPE"}}},
		"Attach.MaxStdinByte": {Attach: emulator.AttachOptions{MaxStdinBytes: 17 << 20}},
	} {
		if _, err := emulator.New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALongAdvanceTimesOutOnlyAHealthCheckThatHangs(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock).freeze()
	d.run("quick", `"Healthcheck":{"Test":["CMD","true"],"Retries":1}`)
	expect.NoError(t, d.Advance(time.Hour))
	expect.EventuallyTrue(t, "a result", func() bool { return d.inspect("quick", "State.Health.Status") != "starting" })
	equal(t, strings.Trim(d.inspect("quick", "State.Health.Log.*.ExitCode"), "[0 ]"), "")
	d.must("DELETE /containers/quick?force=1", "")

	d.run("hung", `"Healthcheck":{"Test":["CMD","sleep","infinity"],"Timeout":50000000}`)
	expect.NoError(t, d.Advance(time.Hour))
	equal(t, d.inspect("hung", "State.Health.Status"), "unhealthy")
}
