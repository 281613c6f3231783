package fly_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/fly"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func TestAMachinePassesThroughItsWholeLifecycle(t *testing.T) {
	c := newClient(t)
	m := c.create(nginx)
	c.passes(m, "creating", "starting", "started")
	for _, action := range [][3]string{
		{"stop", "stopping", "stopped"}, {"start", "starting", "started"}, {"restart", "restarting", "started"},
		{"suspend", "suspending", "suspended"}, {"start", "starting", "started"},
	} {
		c.ok("POST", m.path()+"/"+action[0], "")
		c.passes(m, action[1], action[2])
	}
	c.ok("DELETE", m.path(), "")
	c.equal("the state", c.get(m).State, "destroying")
	c.want(http.StatusBadRequest, "POST", m.path()+"/start", "")
	c.advance(step)
	for _, request := range [][2]string{{"GET", ""}, {"POST", "/start"}, {"DELETE", ""}, {"POST", "/lease"}, {"GET", "/wait"}} {
		c.want(http.StatusNotFound, request[0], m.path()+request[1], "")
	}
	c.equal("the list", c.ok("GET", app+"/machines", "").Body, "[]\n")
}

func TestAMachineSettlesByItselfOnARunningClock(t *testing.T) {
	t.Parallel()
	c := client{t, fly.Start(t, fly.Options{Delay: time.Millisecond})}
	c.want(http.StatusCreated, "POST", "/v1/apps", `{"name":"shop","org_slug":"acme"}`)
	m := c.create(nginx)
	c.ok("GET", m.path()+"/wait", "")
	c.equal("the state", c.get(m).State, "started")
}

func TestNoDelaySettlesBeforeTheNextRequest(t *testing.T) {
	t.Parallel()
	c := client{t, fly.Start(t, fly.Options{Delay: fly.NoDelay, Service: frozen})}
	c.want(http.StatusCreated, "POST", "/v1/apps", `{"name":"shop","org_slug":"acme"}`)
	for range 50 {
		c.equal("the state", c.get(c.create(nginx)).State, "started")
	}
}

func TestSkipLaunchLeavesAMachineAtRest(t *testing.T) {
	c := newClient(t)
	const skip = `{"skip_launch":true,"config":{"image":"nginx:2"}}`
	m := c.create(skip)
	c.passes(m, "created")
	c.ok("POST", m.path(), skip)
	c.passes(m, "replacing", "created")
	c.equal("the previous state", decode[map[string]any](c, c.ok("POST", m.path()+"/start", ""))["previous_state"], "created")
	c.passes(m, "starting", "started")
	c.ok("POST", m.path(), skip)
	c.passes(m, "replacing", "stopped")
}

func TestALaterRequestCancelsAPendingTransition(t *testing.T) {
	c := newClient(t)
	m := c.create(nginx)
	c.advance(step / 2)
	c.ok("POST", m.path()+"/stop", "")
	c.passes(m, "stopping", "stopped")

	c.ok("POST", m.path()+"/start", "")
	c.ok("DELETE", m.path(), "")
	c.advance(time.Minute)
	c.want(http.StatusNotFound, "GET", m.path(), "")
}

func TestARepeatedRequestDoesNotDelayATransition(t *testing.T) {
	c := newClient(t)
	m := c.started()
	for _, action := range [][2]string{{"stop", "stopped"}, {"start", "started"}, {"suspend", "suspended"}} {
		for range 3 {
			c.ok("POST", m.path()+"/"+action[0], "")
			c.advance(step / 3)
		}
		c.equal("the state", c.get(m).State, action[1])
	}
}

func TestAnUpdateMakesANewVersionAtOnce(t *testing.T) {
	c := newClient(t)
	m := c.started()
	updated := decode[machine](c, c.ok("POST", m.path(), `{"config":{"image":"nginx:2"}}`))
	if ulid := regexp.MustCompile(`^01[0-9A-HJKMNP-TV-Z]{24}$`); updated.InstanceID == m.InstanceID || !ulid.MatchString(updated.InstanceID) {
		t.Fatalf("the instance_id went from %s to %s, want a new ULID", m.InstanceID, updated.InstanceID)
	}
	c.passes(m, "replacing", "started")

	old := decode[machine](c, c.ok("GET", m.path()+"?version="+m.InstanceID, ""))
	c.equal("the old version", []any{old.State, old.Config["image"]}, []any{"replaced", "nginx:1"})
	c.equal("the versions", decode[[]struct{ Version string }](c, c.ok("GET", m.path()+"/versions", "")),
		[]struct{ Version string }{{updated.InstanceID}, {m.InstanceID}})
	c.want(http.StatusConflict, "POST", m.path(), fmt.Sprintf(`{"current_version":%q,"config":{"image":"x"}}`, m.InstanceID))
}

func TestOnlyTheSentinelImageFailsToBoot(t *testing.T) {
	c := newClient(t)
	for image, want := range map[string]string{
		"mudflaps/unpullable": "failed", "mudflaps/unpullable:v2": "failed", "mudflaps/unpullable@sha256:ab": "failed",
		"mudflaps/unpullable-not": "started", "other/mudflaps/unpullable": "started",
	} {
		c.passes(c.create(fmt.Sprintf(`{"config":{"image":%q}}`, image)), "creating", "starting", want)
	}
}

func TestEveryBootReadsTheLatestImage(t *testing.T) {
	c := newClient(t)
	const unpullable = `{"config":{"image":"` + fly.UnpullableImage + `"}}`
	m := c.started()
	c.ok("POST", m.path(), unpullable)
	c.passes(m, "replacing", "failed")
	c.ok("POST", m.path()+"/start", "")
	c.passes(m, "starting", "failed")
	c.ok("POST", m.path()+"/restart", "")
	c.passes(m, "restarting", "failed")

	rescued := c.create(unpullable)
	c.advance(step)
	c.ok("POST", rescued.path(), nginx)
	c.passes(rescued, "replacing", "started")
}

func TestOnlySIGKILLStopsAMachine(t *testing.T) {
	c := newClient(t)
	m := c.started()
	c.want(http.StatusBadRequest, "POST", m.path()+"/signal", `{"signal":"SIGNAL"}`)
	c.ok("POST", m.path()+"/signal", `{"signal":"SIGHUP"}`)
	c.passes(m, "started")
	c.ok("POST", m.path()+"/signal", `{"signal":9}`)
	c.passes(m, "stopping", "stopped")
	c.want(http.StatusPreconditionFailed, "POST", m.path()+"/signal", `{"signal":"SIGHUP"}`)
	c.want(http.StatusPreconditionFailed, "POST", m.path()+"/suspend", "")
}

func TestWhatIsNotModelledSaysSo(t *testing.T) {
	c := newClient(t)
	m := c.started()
	for _, request := range [][4]string{
		{"POST", m.path() + "/exec", `{"command":["true"]}`, "Machines_exec"},
		{"GET", m.path() + "/ps", "", "Machines_list_processes"},
		{"GET", "/v1/postgres", "", "postgres"},
		{"POST", app + "/secretkeys/k/sign", "", "secretkeys"},
		{"GET", app + "/machines?include_deleted=true", "", "include_deleted"},
		{"POST", app + "/volumes", `{"name":"v","snapshot_id":"s"}`, "snapshot"},
	} {
		if reply := c.want(http.StatusNotImplemented, request[0], request[1], request[2]); !strings.Contains(reply.Body, request[3]) {
			t.Errorf("%v does not name %s", reply, request[3])
		}
	}
}

func TestACheckoutBringsBackAPendingTransition(t *testing.T) {
	c := newClient(t)
	reply := c.ok("POST", app+"/machines", nginx)
	m := decode[machine](c, reply)
	c.advance(time.Hour)
	if err := c.server.Checkout(service.MainBranch, reply.Header.Get("x-mockingbird-checkpoint")); err != nil {
		t.Fatal(err)
	}
	c.passes(m, "creating", "starting", "started")
}

func TestPresetsFailBeforeOrAfterTheMutation(t *testing.T) {
	c := newClient(t)
	count := func() int { return len(decode[[]machine](c, c.ok("GET", app+"/machines", ""))) }
	c.want(http.StatusCreated, "POST", "/__admin/faults", `{"preset":"fly_create_pre_failure"}`)
	c.want(http.StatusServiceUnavailable, "POST", app+"/machines", nginx)
	c.equal("machines after a refusal", count(), 0)

	c.want(http.StatusCreated, "POST", "/__admin/faults", `{"preset":"fly_create_accepted_drop"}`)
	c.want(0, "POST", app+"/machines", nginx)
	lost := c.server.Requests(service.Filter{Limit: 1})[0]
	c.equal("machines after a lost reply", count(), 1)
	c.passes(machine{ID: lost.IDs["machineId"]}, "creating", "starting", "started")
}

func TestAnExitEventHasItsExitCode(t *testing.T) {
	c := newClient(t)
	m := c.started()
	exitCodeAfter := func(requests ...string) any {
		for _, request := range requests {
			action, body, _ := strings.Cut(request, " ")
			c.ok("POST", m.path()+"/"+action, body)
		}
		c.advance(step)
		codes := c.ok("GET", m.path(), "").Field("events.*.request.exit_event.exit_code")
		c.ok("POST", m.path()+"/start", "")
		c.advance(step)
		return codes.([]any)[0]
	}
	c.equal("after a kill", exitCodeAfter(`signal {"signal":9}`), 137.0)
	c.equal("after a stop", exitCodeAfter("stop"), 0.0)
	c.equal("after a kill during a stop", exitCodeAfter("stop", `signal {"signal":9}`), 137.0)
}
