package fly_test

import (
	"net/http"
	"testing"
	"time"
)

func TestAWaitIsWokenByItsState(t *testing.T) {
	c := newClient(t)
	m := c.create(nginx)
	reply := c.wait(m, "")
	c.advance(2 * step)
	c.equal("the reply", (<-reply).String(), `200 {"ok":true}`)
	c.ok("GET", m.path()+"/wait?state=stopped&state=started", "")
	c.ok("GET", m.path()+"/wait?state=stopped,started", "")
	c.ok("GET", m.path()+"/wait?state=settled", "")
	c.want(http.StatusBadRequest, "GET", m.path()+"/wait?state=running", "")
}

func TestAWaitCannotMissAStateThatPasses(t *testing.T) {
	c := newClient(t)
	for range 20 {
		reply := c.wait(c.create(nginx), "state=starting")
		c.advance(time.Hour)
		c.equal("the status", (<-reply).Status, http.StatusOK)
	}
}

func TestAWaitsTimeoutIsClampedAndRunsOnTheClock(t *testing.T) {
	c := newClient(t)
	m := c.started()
	for query, timeout := range map[string]time.Duration{
		"": time.Minute, "timeout=5": 5 * time.Second, "timeout=600": time.Minute, "timeout=99999999999999999999": time.Minute,
		"timeout=0": time.Second, "timeout=-3": time.Second, "timeout=soon": time.Second,
	} {
		reply := c.wait(m, "state=stopped&"+query)
		c.advance(timeout - 1)
		c.equal("blocked waits just before the timeout", c.ok("GET", "/__admin/fly/waits", "").Body, `{"pending":1}`+"\n")
		c.advance(1)
		c.equal("the status for "+query, (<-reply).Status, http.StatusRequestTimeout)
	}
}

func TestAStateThatComesAfterTheTimeoutDoesNotCount(t *testing.T) {
	c := newClient(t)
	for range 20 {
		m := c.started()
		reply := c.wait(m, "state=stopped&timeout=1")
		c.advance(time.Second - step/2)
		c.ok("POST", m.path()+"/stop", "")
		c.advance(time.Hour)
		c.equal("the status", (<-reply).Status, http.StatusRequestTimeout)
	}
}

func TestAWaitForAFailedDeployTimesOut(t *testing.T) {
	c := newClient(t)
	m := c.create(`{"config":{"image":"mudflaps/unpullable"}}`)
	either, started := c.wait(m, "state=started&state=failed"), c.wait(m, "state=started")
	c.advance(time.Minute)
	c.equal("the wait for either", (<-either).Status, http.StatusOK)
	c.equal("the wait for started", (<-started).Status, http.StatusRequestTimeout)
	c.equal("the state", c.get(m).State, "failed")
}

func TestAWaitIsScopedToItsVersion(t *testing.T) {
	c := newClient(t)
	m := c.create(nginx)
	old, replaced := c.wait(m, "version="+m.InstanceID), c.wait(m, "state=replaced&version="+m.InstanceID)
	updated := decode[machine](c, c.ok("POST", m.path(), nginx))
	c.equal("the wait for replaced", (<-replaced).Status, http.StatusOK)
	current := c.wait(m, "instance_id="+updated.InstanceID)
	c.advance(time.Minute)
	c.equal("the wait for the new version", (<-current).Status, http.StatusOK)
	c.equal("the wait for the old version", (<-old).Status, http.StatusRequestTimeout)
	c.ok("GET", m.path()+"/wait?state=replaced&version="+m.InstanceID, "")
}

func TestAWaitFromAnEventSeesOnlyWhatFollowedIt(t *testing.T) {
	c := newClient(t)
	m := c.started()
	from := "from_event_id=" + c.get(m).Events[0].ID
	again := c.wait(m, from)
	c.ok("POST", m.path()+"/restart", "")
	c.advance(step)
	c.equal("the wait for the second start", (<-again).Status, http.StatusOK)
	c.ok("GET", m.path()+"/wait?state=restarting&"+from, "")
}

func TestDestructionEndsEveryWait(t *testing.T) {
	c := newClient(t)
	m := c.started()
	destroyed, stopped := c.wait(m, "state=destroyed"), c.wait(m, "state=stopped")
	c.want(http.StatusAccepted, "DELETE", app, "")
	c.equal("the wait for destroyed", (<-destroyed).Status, http.StatusOK)
	c.equal("the wait for stopped", (<-stopped).Status, http.StatusNotFound)
	c.ok("GET", m.path()+"/wait?state=destroyed", "")
}

func TestAResetOrACloseEndsAWaitWithoutSuccess(t *testing.T) {
	c := newClient(t)
	reply := c.wait(c.started(), "state=destroyed")
	c.ok("POST", "/__admin/reset", "")
	c.equal("the status after a reset", (<-reply).Status, http.StatusServiceUnavailable)

	c.want(http.StatusCreated, "POST", "/v1/apps", `{"app_name":"shop","org_slug":"acme"}`)
	reply = c.wait(c.started(), "state=destroyed")
	if err := c.server.Cleanup(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.equal("the status after a close", (<-reply).Status, 0)
}
