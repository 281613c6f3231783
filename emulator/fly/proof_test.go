package fly_test

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/fly"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

func withDelay(delay time.Duration) func(service.Options) (*service.Runtime, error) {
	return func(o service.Options) (*service.Runtime, error) {
		emulator, err := fly.New(fly.Options{Delay: delay, Service: o})
		if err != nil {
			return nil, err
		}
		return emulator.Runtime, nil
	}
}

var (
	createApp     = servicetest.Request{Method: "POST", Path: "/v1/apps", Body: `{"app_name":"shop","org_slug":"acme"}`}
	createMachine = servicetest.Request{Method: "POST", Path: app + "/machines", Body: nginx}
)

func TestItConformsToTheRuntime(t *testing.T) {
	t.Parallel()
	servicetest.Conform(t, servicetest.Service{
		New:   withDelay(step),
		Setup: []servicetest.Request{createApp},
		Write: createMachine,
		Read:  servicetest.Request{Method: "GET", Path: app + "/machines"},
	})
}

// bodies are what a walk sends to each operation, valid and not.
var bodies = map[string][]string{
	"Apps_create": {`{"app_name":"shop","org_slug":"acme"}`, `{"name":"spare","org_slug":"acme"}`, `{}`},
	"Machines_create": {
		nginx, `{"skip_launch":true,"config":{"image":"x","metadata":{"k":"v"}}}`, `{"config":{"image":"mudflaps/unpullable"}}`,
		`{"name":"db","lease_ttl":2,"config":{"image":"x","mounts":[{"volume":"data"}]}}`, `{"config":{}}`,
	},
	"Machines_update":              {nginx, `{"skip_launch":true,"config":{"image":"y"}}`, `[]`},
	"Machines_signal":              {`{"signal":"SIGHUP"}`, `{"signal":9}`},
	"Machines_update_metadata":     {`{"metadata":{"k":"patched","j":null}}`},
	"Machines_upsert_metadata":     {`{"value":"set"}`},
	"Machines_create_lease":        {"", `{"ttl":1,"description":"deploy"}`},
	"Volumes_create":               {`{"name":"data"}`, `{"name":"logs","size_gb":2,"encrypted":false}`},
	"Volumes_update":               {`{"snapshot_retention":9}`, `{"snapshot_retention":0}`},
	"Volumes_extend":               {`{"size_gb":5}`, `{"size_gb":50}`},
	"Secrets_update":               {`{"values":{"A":"1","B":null}}`},
	"Secret_create":                {`{"value":"s"}`},
	"App_IPAssignments_create":     {`{"type":"v4"}`, `{"type":"private_v6"}`},
	"App_Certificates_create":      {`{"hostname":"a.example"}`},
	"App_Certificates_acme_create": {`{"hostname":"b.example"}`, `{"hostname":"-"}`},
}

func walk(t *testing.T) servicetest.Walk {
	routes := fly.Start(t, fly.Options{}).Routes()
	return servicetest.Walk{
		New: withDelay(step), Setup: []servicetest.Request{createApp, createMachine}, Walks: 4, Steps: 400,
		Check: func(operation string, _ servicetest.Request, reply servicetest.Reply) error {
			return checkContract(operation, reply)
		},
		Next: func(s *servicetest.Step) servicetest.Request {
			route := routes[s.IntN(len(routes))]
			var target struct {
				ID, State string
				Lease     struct{ Nonce string }
			}
			record, ok := s.Record("fly-machines")
			if !ok || (servicetest.Reply{Body: string(record.Value)}).Decode(&target) != nil {
				return createMachine
			}
			name := "shop"
			if route.ID == "Apps_delete" {
				name = "spare"
			}
			request := servicetest.Request{Method: route.Method, Path: strings.NewReplacer(
				"{app}", name, "{org}", "acme", "{machine}", target.ID, "{volume}", s.ID("fly-volumes"), "{key...}", "k",
				"{name}", s.OneOf("A", "B"), "{hostname}", s.OneOf("a.example", "b.example"),
				"{ip}", strings.TrimPrefix(s.ID("fly-ip-assignments"), "shop/"),
			).Replace(route.Path)}
			if route.ID == "Machines_wait" {
				request.Path += "?state=" + target.State // one that does not block
			}
			if choices := bodies[route.ID]; choices != nil {
				request.Body = s.OneOf(choices...)
			}
			return request.With(nonceHeader, s.OneOf(target.Lease.Nonce, target.Lease.Nonce, ""))
		},
	}
}

func TestTwoEmulatorsFromOneSeedAgreeOnRandomWalks(t *testing.T) {
	t.Parallel()
	if err := walk(t).Run(); err != nil {
		t.Fatal(err)
	}
}

func TestAWalkCatchesAnEmulatorThatSettlesLate(t *testing.T) {
	t.Parallel()
	w := walk(t)
	w.Twin = withDelay(step + time.Millisecond)
	if err := w.Run(); !errors.Is(err, servicetest.ErrDiverged) {
		t.Fatalf("got %v, want a divergence", err)
	}
}

func FuzzNoRequestBreaksTheContractOrHalfHappens(f *testing.F) {
	start := withDelay(step)
	rt, err := start(frozen)
	if err != nil {
		f.Fatal(err)
	}
	defer rt.Close()
	routes := rt.Routes()
	for i, route := range routes {
		for _, body := range append(bodies[route.ID], "null") {
			f.Add(uint8(i), "limit=1&ttl=3&signal=2", body)
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, query, body string) {
		route := routes[int(index)%len(routes)]
		values, err := url.ParseQuery(query)
		if err != nil || route.ID == "Machines_wait" {
			values = url.Values{"state": {"creating"}, "timeout": {query}}
		}
		rt, err := start(frozen)
		if err != nil {
			t.Fatal(err)
		}
		defer rt.Close()
		var m machine
		servicetest.Do(rt, createApp)
		if err := servicetest.Do(rt, createMachine).Decode(&m); err != nil {
			t.Fatal(err)
		}
		path := parameter.ReplaceAllString(strings.NewReplacer("{app}", "shop", "{machine}", m.ID).Replace(route.Path), "x")
		before := fmt.Sprint(rt.Records("fly-machines", 0, 10))
		reply := servicetest.Do(rt, servicetest.Request{Method: route.Method, Path: path + "?" + values.Encode(), Body: body})
		if err := checkContract(route.ID, reply); err != nil {
			t.Fatal(err)
		}
		if reply.Status >= 400 && fmt.Sprint(rt.Records("fly-machines", 0, 10)) != before {
			t.Fatalf("%v changed the machines", reply)
		}
	})
}
