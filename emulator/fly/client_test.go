package fly_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/emulator/fly"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

const (
	app         = "/v1/apps/shop"
	step        = fly.DefaultDelay
	nonceHeader = "fly-machine-lease-nonce"
	nginx       = `{"config":{"image":"nginx:1"}}`
)

var (
	epoch  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	frozen = service.Options{Controls: service.Controls{Clock: &service.ClockChange{Set: epoch, Freeze: new(true)}}}
)

type machine struct {
	ID, Name, State, Region, Nonce string
	InstanceID                     string            `json:"instance_id"`
	ImageRef                       map[string]string `json:"image_ref"`
	Cordoned                       bool
	Config                         map[string]any
	Events                         []struct{ ID, Type, Status string }
}

func (m machine) path() string { return app + "/machines/" + m.ID }

// client speaks HTTP to an emulator on a frozen clock that has the app "shop".
// It checks each reply against the contract.
type client struct {
	*testing.T
	server *fly.Server
}

func newClient(t *testing.T) client {
	t.Parallel()
	c := client{t, fly.Start(t, fly.Options{Service: frozen})}
	c.want(http.StatusCreated, "POST", "/v1/apps", `{"app_name":"shop","org_slug":"acme"}`)
	return c
}

// send reports a dropped connection as status 0. Any goroutine may call it.
func (c client) send(method, path, body string, header ...string) servicetest.Reply {
	c.Helper()
	request, err := http.NewRequest(method, c.server.URL+path, strings.NewReader(body))
	if err != nil {
		c.Error(err)
		return servicetest.Reply{}
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Close = true // or the client would retry a dropped request
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return servicetest.Reply{Body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return servicetest.Reply{Body: err.Error()}
	}
	reply := servicetest.Reply{Status: response.StatusCode, Header: response.Header, Body: string(text)}
	if err := checkContract(operationOf(c.server.Routes(), method, request.URL.Path), reply); err != nil {
		c.Errorf("%s %s: %v", method, path, err)
	}
	return reply
}

func (c client) want(status int, method, path, body string, header ...string) servicetest.Reply {
	c.Helper()
	reply := c.send(method, path, body, header...)
	if reply.Status != status {
		c.Fatalf("%s %s %s: got %v, want status %d", method, path, body, reply, status)
	}
	return reply
}

func (c client) ok(method, path, body string, header ...string) servicetest.Reply {
	c.Helper()
	return c.want(http.StatusOK, method, path, body, header...)
}

func decode[T any](c client, reply servicetest.Reply) (v T) {
	c.Helper()
	if err := reply.Decode(&v); err != nil {
		c.Fatal(err)
	}
	return v
}

func (c client) equal(what string, got, want any) {
	c.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		c.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (c client) create(body string) machine {
	c.Helper()
	return decode[machine](c, c.ok("POST", app+"/machines", body))
}

func (c client) started() machine {
	c.Helper()
	m := c.create(nginx)
	c.advance(2 * step)
	return m
}

func (c client) get(m machine) machine {
	c.Helper()
	return decode[machine](c, c.ok("GET", m.path(), ""))
}

func (c client) advance(d time.Duration) {
	c.Helper()
	if err := c.server.Advance(d); err != nil {
		c.Fatal(err)
	}
}

// passes checks that the machine is in each of the states, one step apart, and
// then stays in the last.
func (c client) passes(m machine, states ...string) {
	c.Helper()
	for _, state := range append(states, states[len(states)-1]) {
		c.advance(step - 1)
		c.equal("the state", c.get(m).State, state)
		c.advance(1)
	}
}

// wait sends a wait, and returns once the emulator has it blocked.
func (c client) wait(m machine, query string) <-chan servicetest.Reply {
	c.Helper()
	before := c.server.Waits()
	replies := make(chan servicetest.Reply, 1)
	go func() { replies <- c.send("GET", m.path()+"/wait?"+query, "") }()
	err := async.Timebox(c.Context(), func(context.Context) error {
		if c.server.Waits() == before {
			return errors.New("the wait is not blocked")
		}
		return nil
	}, async.Options{Interval: time.Millisecond})
	if err != nil {
		c.Fatal(err)
	}
	return replies
}
