package emulator_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

var scriptedImage = map[string]emulator.Image{"app": {Cmd: []string{"worker"}}}

func startScripted(t testing.TB) *daemon { return start(t, emulator.Options{Images: scriptedImage}) }

func (d *daemon) complete(name string, code int) {
	d.t.Helper()
	_, err := d.Complete(name, code)
	expect.NoError(d.t, err)
}

func TestTerminationIsPendingUntilTheTestCompletesIt(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"POST /containers/box/stop?t=0&signal=INT": "stop 2 0 false, then exited",
		"POST /containers/box/stop":                "stop 15 10 false, then exited",
		"POST /containers/box/restart":             "stop 15 10 false, then running",
		"POST /containers/box/kill":                "kill 9 <nil> false, then exited",
		"DELETE /containers/box?force=1":           "remove 9 <nil> true, then <nil>",
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			d := startScripted(t).freeze()
			d.run("box", "")
			answer := d.later(line)
			d.awaitWaits(1)
			d.must("POST /__admin/clock", `{"advance":"1h"}`)
			equal(t, d.inspect("box", "State.Status"), "running")
			asked := d.must("GET /__admin/docker/containers/box/termination", "")
			equal(t, d.must("GET /__admin/docker/waits", "").text("pending"), "1")
			equal(t, d.must("POST /__admin/docker/containers/box/complete", `{"exitCode":7}`).text("removed"), asked.text("removalPending"))
			equal(t, (<-answer).status, http.StatusNoContent)
			equal(t, fmt.Sprint(asked.text("request.operation"), " ", asked.text("request.signal"), " ", asked.text("request.timeout"), " ",
				asked.text("removalPending"), ", then ", d.send("GET /containers/box/json", "").text("State.Status")), want)
			equal(t, d.Waits(), 0)
		})
	}
}

func TestEachWaitConditionHasItsMoment(t *testing.T) {
	t.Parallel()
	d := startScripted(t)
	d.create("box", "")
	next, removed := d.open("POST /containers/box/wait?condition=next-exit"), d.open("POST /containers/box/wait?condition=removed")
	expect.NoError(t, d.open("POST /containers/box/wait?condition=next-exit").Close())
	d.awaitWaits(2)
	d.must("POST /containers/box/start", "")
	d.must("POST /containers/box/kill?signal=TERM", "")
	d.complete("box", 7)
	body, _ := io.ReadAll(next)
	equal(t, string(body), `{"StatusCode":7}`+"\n")
	equal(t, d.Waits(), 1)
	equal(t, d.send("POST /__admin/docker/containers/box/complete", `{"exitCode":1}`).status, http.StatusConflict)
	d.must("DELETE /containers/box", "")
	body, _ = io.ReadAll(removed)
	equal(t, string(body), `{"StatusCode":7}`+"\n")
}

func TestAnInterruptedWaitNeverInventsAnExitCode(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*daemon) error{
		"reset": func(d *daemon) error { return d.Reset() },
		"checkout": func(d *daemon) error {
			return d.Checkout(service.MainBranch, d.Timeline().Branches[service.MainBranch])
		},
		"close":     func(d *daemon) error { return d.Close() },
		"preserve":  func(d *daemon) error { return d.RestartDaemon(emulator.Restart{Containers: emulator.Preserve}) },
		"terminate": func(d *daemon) error { return d.RestartDaemon(emulator.Restart{Containers: emulator.Terminate}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := startScripted(t)
			d.run("box", "")
			wait, stop := d.open("POST /containers/box/wait"), d.later("POST /containers/box/stop")
			s, _ := d.upgrade("POST /containers/box/attach?stream=1&stdout=1", "", "")
			attachment := d.Attachments()[0]
			d.awaitWaits(2)
			expect.NoError(t, interrupt(d))
			fails(t, attachment.WriteStdout(t.Context(), nil), emulator.ErrAttachmentClosed)
			equal(t, s.rest(t), "")
			if body, err := io.ReadAll(wait); err == nil || len(body) > 0 {
				t.Errorf("the wait got %q, %v", body, err)
			}
			if r := <-stop; r.status != 0 && r.status != http.StatusServiceUnavailable {
				t.Errorf("the stop got %d", r.status)
			}
		})
	}
}

func TestPresetsRefuseBeforeOrLoseTheReplyAfter(t *testing.T) {
	t.Parallel()
	for operation, line := range map[string]string{
		"create": "POST /containers/create", "start": "POST /containers/idle/start", "stop": "POST /containers/box/stop",
		"kill": "POST /containers/box/kill", "remove": "DELETE /containers/box?force=1",
	} {
		t.Run(operation, func(t *testing.T) {
			t.Parallel()
			d := startScripted(t).freeze()
			d.create("idle", "")
			d.run("box", "")
			state := func() string { return d.must("GET /__admin/state/docker-containers", "").body }
			before, body := state(), map[string]string{"create": `{"Image":"app"}`}[operation]

			d.must("POST /__admin/faults", `{"preset":"docker_`+operation+`_pre_failure"}`)
			r := d.send(line, body)
			equal(t, fmt.Sprint(r.status, " ", r.message()), "503 Injected failure before mutation")
			equal(t, state(), before)

			d.must("POST /__admin/faults", `{"preset":"docker_`+operation+`_accepted_drop"}`)
			equal(t, d.send(line, body).status, 0)
			if state() == before {
				t.Error("the mutation was lost with its reply")
			}
			lost := d.must("GET /__admin/requests?status=0", "")
			equal(t, lost.text("requests.*.accepted"), "[true]")
			equal(t, lost.text("requests.*.checkpoint"), "["+d.Timeline().Branches[service.MainBranch]+"]")
			equal(t, len(lost.text("requests.*.ids.containerId")), 64+len("[]"))
			equal(t, d.Waits(), 0)
		})
	}
}

func TestAnUnchangedOperationIsNotAccepted(t *testing.T) {
	t.Parallel()
	d := startScripted(t)
	d.run("box", "")
	d.must("POST /__admin/faults", `{"preset":"docker_start_accepted_drop"}`)
	equal(t, d.send("POST /containers/box/start", "").status, http.StatusNotModified)
}

func TestALostReplyWaitsForTheCreateAfterThePull(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{})
	d.must("POST /__admin/faults", `{"preset":"docker_create_accepted_drop"}`)
	equal(t, d.send("POST /containers/create", `{"Image":"app"}`).status, http.StatusNotFound)
	d.must("POST /images/create?fromImage=app", "")
	equal(t, d.send("POST /containers/create", `{"Image":"app"}`).status, 0)
	d.create("next", "")
}

func TestADaemonRestartPreservesOrTerminates(t *testing.T) {
	t.Parallel()
	d := startScripted(t)
	d.run("kept", "")
	d.run("auto", `"HostConfig":{"AutoRemove":true}`)
	d.run("doomed", "")
	removal := d.later("DELETE /containers/doomed?force=1")
	d.awaitWaits(1)
	equal(t, d.send("DELETE /containers/doomed?force=1", "").message(), "removal of container doomed is already in progress")

	equal(t, d.must("POST /__admin/docker/daemon", `{"available":false}`).body, `{"available":false,"rootless":false}`+"\n")
	equal(t, d.send("GET /_ping", "").status, 0)
	for _, body := range []string{``, `{"containers":"x"}`, `{"containers":"preserve","exitCode":1}`} {
		equal(t, d.send("POST /__admin/docker/restart", body).status, http.StatusBadRequest)
	}
	equal(t, d.must("GET /__admin/docker/daemon", "").body, `{"available":false,"rootless":false,"simulated":true}`+"\n")

	d.must("POST /__admin/docker/restart", `{"containers":"preserve"}`)
	equal(t, (<-removal).status, 0)
	equal(t, d.must("GET /containers/json", "").text("*.Names"), "[[/doomed] [/auto] [/kept]]")
	d.must("POST /__admin/docker/restart", `{"containers":"terminate","exitCode":3}`)
	equal(t, d.must("GET /containers/json?all=1", "").text("*.Status"), "[Exited (3) Less than a second ago]")
}

func TestSeedingIsAllOrNothing(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{})
	image := `"images":[{"id":"sha256:` + strings.Repeat("a", 64) + `","tags":["synthetic:latest"],"platform":"linux/arm64","config":{"Cmd":["w"]}}]`
	seeded := func(digit, rest string) string {
		return `{"id":"` + strings.Repeat(digit, 64) + `","name":"c` + digit + `","image":"synthetic:latest"` + rest + `}`
	}
	for containers, want := range map[string]int{
		seeded("b", `,"status":"asleep"`): 400, seeded("B", ""): 400, seeded("b", `,"colour":1`): 400, seeded("b", `,"image":"synthetic"`): 404,
		seeded("b", "") + "," + seeded("b", ""): 409, seeded("b", "") + "," + seeded("c", `,"name":"cb"`): 409,
	} {
		equal(t, d.send("POST /__admin/docker/seed", `{`+image+`,"containers":[`+containers+`]}`).status, want)
	}
	equal(t, d.must("GET /info", "").text("Images"), "0")

	var all []string
	for i, status := range strings.Fields("created running paused restarting removing exited dead") {
		all = append(all, seeded(fmt.Sprint(i), `,"status":"`+status+`","exitCode":2,"sizeRw":5`))
	}
	equal(t, d.must("POST /__admin/docker/seed", `{`+image+`,"containers":[`+strings.Join(all, ",")+`],"daemon":{"rootless":true}}`).body, `{"images":1,"containers":7}`+"\n")
	info := d.must("GET /info", "")
	equal(t, fmt.Sprint(info.field("ContainersRunning"), info.field("ContainersPaused"), info.field("ContainersStopped"), info.field("SecurityOptions")), "2 1 4 [name=rootless]")
	equal(t, d.must("GET /containers/json?size=1", "").text("*.SizeRw"), "[5 5 5]")
	equal(t, d.must(`GET /containers/json?all=1&filters={"exited":["2"]}`, "").text("*.State"), "[dead exited removing]")
	equal(t, d.send("POST /containers/c6/start", "").message(), "container is marked for removal and cannot be started")
	equal(t, d.send("POST /containers/c1/exec", `{"Cmd":["true"]}`).status, http.StatusNotImplemented)
	equal(t, d.must("POST /containers/create", `{"Image":"synthetic"}`).text("Warnings"),
		"[The requested image's platform (linux/arm64) does not match the detected host platform (linux/amd64) and no specific platform was requested]")
}

func TestTypedControlsActOnTheirOwnNamespace(t *testing.T) {
	t.Parallel()
	d := startScripted(t)
	other, err := d.Namespace("other")
	expect.NoError(t, err)
	labels := map[string]string{"k": "v"}
	expect.NoError(t, other.Seed(emulator.Seed{Containers: []emulator.SeedContainer{
		{ID: strings.Repeat("b", 64), Name: "worker", Image: "app:latest", Status: "running", Labels: labels},
	}}))
	labels["k"] = "changed afterwards"
	expect.NoError(t, d.SetDaemon(emulator.DaemonChange{Available: new(false)}))
	equal(t, other.Daemon(), emulator.Daemon{Available: true})
	if _, err := d.Termination("worker"); service.StatusOf(err) != http.StatusNotFound {
		t.Errorf("the default namespace has the container: %v", err)
	}
	d.header.Set("X-Mockingbird-Namespace", "other")
	equal(t, d.inspect("worker", "Config.Labels.k"), "v")
}

func TestOneOfManyCreatesGetsTheName(t *testing.T) {
	t.Parallel()
	d := startScripted(t)
	statuses, counts := make(chan int), map[int]int{}
	for range 32 {
		go func() { statuses <- d.send("POST /containers/create?name=one", `{"Image":"app"}`).status }()
	}
	for range 32 {
		counts[<-statuses]++
	}
	equal(t, counts, map[int]int{http.StatusCreated: 1, http.StatusConflict: 31})
}
