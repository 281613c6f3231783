package fly_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type lease struct {
	Code string
	Data struct {
		Nonce, Owner string
		ExpiresAt    int64 `json:"expires_at"`
	}
}

func (c client) lease(m machine, query string, header ...string) lease {
	c.Helper()
	return decode[lease](c, c.want(http.StatusOK, "POST", m.path()+"/lease"+query, "", header...))
}

func TestALeaseGuardsEveryMutation(t *testing.T) {
	c := newClient(t)
	m := c.started()
	nonce := c.lease(m, "").Data.Nonce
	c.want(http.StatusNoContent, "POST", m.path()+"/metadata/k", `{"value":"needs no lease"}`)
	for _, request := range [][3]string{
		{"POST", "/suspend"}, {"POST", "/start"}, {"POST", "/stop"}, {"POST", "/restart"},
		{"POST", "/cordon"}, {"POST", "/uncordon"}, {"POST", "", nginx}, {"DELETE", ""}, {"DELETE", "/lease"},
	} {
		before := c.get(m)
		for _, wrong := range []string{"", "other"} {
			reply := c.want(http.StatusConflict, request[0], m.path()+request[1], request[2], nonceHeader, wrong)
			if held := decode[lease](c, reply); held.Code != "lease_currently_held" || held.Data.Owner == "" || strings.Contains(reply.Body, nonce) {
				t.Fatalf("got %v, want the code and the owner but not the nonce", reply)
			}
		}
		c.equal("the machine after refusals", c.get(m), before)
		c.ok(request[0], m.path()+request[1], request[2], nonceHeader, nonce)
	}
}

func TestALeaseExpiresOnTheClockUnlessRefreshed(t *testing.T) {
	c := newClient(t)
	m := c.create(nginx)
	first := c.lease(m, "")
	c.equal("the default expiry", first.Data.ExpiresAt, epoch.Unix()+30)
	c.advance(29 * time.Second)
	refreshed := c.lease(m, "?ttl=10", nonceHeader, first.Data.Nonce)
	c.equal("the refreshed lease", []any{refreshed.Data.Nonce, refreshed.Data.ExpiresAt}, []any{first.Data.Nonce, epoch.Unix() + 39})
	c.equal("the lease shown", decode[lease](c, c.ok("GET", m.path()+"/lease", "")), refreshed)

	c.advance(10*time.Second - 1)
	c.want(http.StatusConflict, "POST", m.path()+"/stop", "")
	c.advance(1)
	c.ok("POST", m.path()+"/stop", "")
	c.want(http.StatusNotFound, "GET", m.path()+"/lease", "")
	c.want(http.StatusNotFound, "POST", m.path()+"/lease", "", nonceHeader, first.Data.Nonce)
	if c.lease(m, "").Data.Nonce == first.Data.Nonce {
		t.Error("a new lease has the old nonce")
	}
}

func TestOneOfManyRacersGetsTheLease(t *testing.T) {
	c := newClient(t)
	m := c.started()
	var winners atomic.Int32
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			if c.send("POST", m.path()+"/lease", `{"ttl":5}`).Status == http.StatusOK {
				winners.Add(1)
			}
		})
	}
	racers.Wait()
	c.equal("winners", winners.Load(), int32(1))
}

func TestACreateCanTakeTheLease(t *testing.T) {
	c := newClient(t)
	m := c.create(`{"lease_ttl":5,"config":{"image":"nginx"}}`)
	c.want(http.StatusConflict, "POST", m.path()+"/stop", "")
	c.ok("POST", m.path()+"/stop", "", nonceHeader, m.Nonce)
	c.equal("the nonce that a read shows", c.get(m).Nonce, "")
}
