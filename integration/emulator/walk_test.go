package emulator_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func runtimeWith(images map[string]emulator.Image) func(service.Options) (*service.Runtime, error) {
	return func(o service.Options) (*service.Runtime, error) {
		e, err := emulator.New(emulator.Options{Images: images, Service: o})
		if err != nil {
			return nil, err
		}
		return e.Runtime, nil
	}
}

func TestItHasTheCommonBehaviourOfAService(t *testing.T) {
	t.Parallel()
	servicetest.Conform(t, servicetest.Service{
		New:   runtimeWith(scriptedImage),
		Write: call("POST /containers/create", `{"Image":"app"}`),
		Read:  call("GET /containers/json?all=1", ""),
	})
}

func call(line, body string) servicetest.Request {
	method, path, _ := strings.Cut(line, " ")
	return servicetest.Request{Method: method, Path: path, Body: body}
}

// nextRequest uses only programs that run until they are killed, because the
// moment at which one returns is the scheduler's and not the seed's.
func nextRequest(s *servicetest.Step) servicetest.Request {
	id, execID, networkID, volume := s.ID("docker-containers"), s.ID("docker-execs"), s.ID("docker-networks"), s.ID("docker-volumes")
	box, name, image := "/containers/"+id, s.OneOf("one", "two", "three", "x"), s.OneOf("app", "pulled:1", "copy")
	filter := "filters=" + url.QueryEscape(s.OneOf("", "", `{"label":["k=v"]}`, `{"name":["o"]}`, `{"dangling":["true"]}`))
	create := fmt.Sprintf(`{"Image":%q,"Cmd":["sleep","infinity"],"Labels":{"k":%q},"ExposedPorts":{"80/tcp":{}},"Volumes":{"/v":{}},"HostConfig":{%s}}`,
		image, s.OneOf("v", "w"), s.OneOf("", `"AutoRemove":true`, `"Binds":["`+name+`:/data"]`, `"NetworkMode":"`+name+`"`, `"Memory":1`))
	member := `{"Container":"` + id + `"}`
	choices := [][2]string{
		{"GET /_ping"}, {"HEAD /_ping"}, {"GET /version"}, {"GET /info"}, {"GET /events?until=1000&" + filter},
		{"POST /containers/create?name=" + s.OneOf(name, "", ""), create}, {"POST /containers/create", create}, {"POST /containers/create", create},
		{"GET /containers/json?all=1&size=1&" + filter}, {"GET " + box + "/json"}, {"POST " + box + "/start"}, {"POST " + box + "/start"},
		{"POST " + box + "/stop?t=0"}, {"POST " + box + "/restart?t=0"}, {"POST " + box + "/kill?signal=" + s.OneOf("KILL", "HUP")},
		{"POST " + box + "/pause"}, {"POST " + box + "/unpause"}, {"POST " + box + "/rename?name=" + name}, {"POST " + box + "/resize?h=1&w=1"},
		{"DELETE " + box + "?force=" + s.OneOf("0", "1&v=1")}, {"POST /containers/prune?" + filter},
		{"GET " + box + s.OneOf("/changes", "/stats?stream=0", "/top")}, {"POST " + box + "/update", `{"CpuShares":3}`},
		{"GET " + box + "/logs?stdout=1"}, {"POST " + box + "/attach?logs=1&stdout=1"},
		{"PUT " + box + "/archive?path=" + s.OneOf("/tmp", "/v", "/data"), pack(file{name, id})},
		{s.OneOf("GET ", "HEAD ") + box + "/archive?path=" + s.OneOf("/tmp", "/v", "/data")},
		{"POST " + box + "/exec", `{"Cmd":["sleep","infinity"]}`}, {"POST /exec/" + execID + "/start", `{"Detach":true}`},
		{"GET /exec/" + execID + "/json"}, {"POST /exec/" + execID + "/resize?h=1&w=1"},
		{"POST /images/create?fromImage=" + image}, {"POST /images/create?fromImage=" + image}, {"GET /images/json?" + filter},
		{"GET /images/" + image + "/json"}, {"POST /images/" + image + "/tag?repo=copy"}, {"DELETE /images/" + image}, {"POST /images/prune?" + filter},
		{"POST /volumes/create", `{"Name":"` + name + `"}`}, {"GET /volumes?" + filter}, {"GET /volumes/" + volume}, {"DELETE /volumes/" + name}, {"POST /volumes/prune"},
		{"POST /networks/create", `{"Name":"` + name + `"}`}, {"GET /networks?" + filter}, {"GET /networks/" + networkID}, {"DELETE /networks/" + name},
		{"POST /networks/" + networkID + "/" + s.OneOf("connect", "disconnect"), member}, {"POST /networks/prune?" + filter},
	}
	// One step in three follows up a state that chance alone seldom finds.
	if record, ok := s.Record("docker-containers"); ok && s.IntN(3) == 0 {
		box, status := "/containers/"+record.ID, reply{body: string(record.Value)}.text("status")
		member := `{"Container":"` + record.ID + `"}`
		choices = map[string][][2]string{
			"created": {{"POST " + box + "/start"}, {"POST " + box + "/start"}, {"HEAD " + box + "/archive?path=/v"}},
			"exited":  {{"POST " + box + "/wait"}, {"DELETE " + box}},
			"paused":  {{"POST " + box + "/unpause"}},
			"running": {
				{"POST " + box + "/exec", `{"Cmd":["sleep","infinity"]}`}, {"POST /exec/" + execID + "/start", `{"Detach":true}`},
				{"POST /exec/" + execID + "/resize?h=1&w=1"}, {"POST " + box + "/" + s.OneOf("resize?h=1&w=1", "pause", "stop?t=0", "kill")},
				{"GET " + box + s.OneOf("/changes", "/stats?stream=0", "/top")},
				{"POST /networks/" + s.OneOf("one", name) + "/connect", member}, {"POST /networks/" + s.OneOf("bridge", name) + "/disconnect", member},
			},
		}[status]
	}
	choice := choices[s.IntN(len(choices))]
	return call(strings.Replace(choice[0], " ", " "+s.OneOf("", "", "/v1.44"), 1), choice[1])
}

var walk = servicetest.Walk{
	New: runtimeWith(map[string]emulator.Image{"app": {Program: emulator.Stock}}),
	Setup: []servicetest.Request{
		call("POST /networks/create", `{"Name":"one"}`),
		call("POST /volumes/create", `{"Name":"two"}`),
		call("POST /containers/create?name=first", `{"Image":"app","Cmd":["sleep","infinity"],"Volumes":{"/v":{}}}`),
		call("POST /containers/first/start", ""),
		call("POST /containers/first/exec", `{"Cmd":["sleep","infinity"]}`),
	},
	Next: nextRequest,
	Check: func(operation string, _ servicetest.Request, r servicetest.Reply) error {
		if r.Status == 0 {
			return errors.New("the connection was dropped")
		}
		return conforms(operation, r.Status, r.Header.Get("Content-Type"), r.Body)
	},
	Unreached: []string{"PluginInspect", "SwarmLeave"}, // they only ever refuse
	Walks:     16, Steps: 75,
}

func TestTwoEmulatorsFromOneSeedAgreeOnRandomWalks(t *testing.T) {
	t.Parallel()
	expect.NoError(t, walk.Run())
}

func TestAWalkCatchesAWrongExecutionState(t *testing.T) {
	t.Parallel()
	wrong := walk
	wrong.Twin = func(o service.Options) (*service.Runtime, error) {
		// It answers a pause as the engine does, and leaves the container running.
		var rt *service.Runtime
		o.OnRequest = func(e service.Entry) {
			if e.OperationID == "ContainerPause" && e.Status == http.StatusNoContent {
				_, _ = rt.MergeRecord("docker-containers", e.IDs["containerId"], []byte(`{"status":"running"}`))
			}
		}
		rt, err := walk.New(o)
		return rt, err
	}
	fails(t, wrong.Run(), servicetest.ErrDiverged)
}

// FuzzRequest sends anything to the operations that parse a body or a query.
// None may panic, and a refusal may change nothing.
func FuzzRequest(f *testing.F) {
	lines := []string{
		"POST /containers/create", "POST /containers/box/exec", "PUT /containers/box/archive", "GET /containers/box/archive",
		"GET /containers/json", "POST /containers/box/rename", "POST /volumes/create", "POST /networks/create", "POST /networks/bridge/connect",
		"POST /images/create", "POST /images/app/tag", "GET /images/json", "POST /containers/prune", "POST /__admin/docker/seed",
	}
	for i := range lines {
		f.Add(uint8(i), `path=/tmp&name=other&fromImage=a/b&repo=c&tag=1&filters={"label":["k"]}`,
			`{"Image":"app","Cmd":["true"],"Name":"nn","Container":"box","HostConfig":{"Binds":["vv:/v"],"PortBindings":{"80":[{}]}},"IPAM":{"Config":[{}]}}`)
		f.Add(uint8(i), "path=..&platform=//&filters=[", pack(file{"a/b", "c"}))
	}
	f.Fuzz(func(t *testing.T, operation uint8, query, body string) {
		values, err := url.ParseQuery(query)
		if err != nil {
			return
		}
		rt, err := walk.New(service.Options{})
		expect.NoError(t, err)
		defer rt.Close()
		servicetest.Do(rt, call("POST /containers/create?name=box", `{"Image":"app"}`))
		servicetest.Do(rt, call("POST /containers/box/start", ""))
		state := func() (all []service.Record) {
			for _, kind := range strings.Fields("containers images volumes networks execs files events") {
				records, err := rt.Records("docker-"+kind, 0, 100)
				expect.NoError(t, err)
				all = append(all, records...)
			}
			return all
		}
		before := state()
		if r := servicetest.Do(rt, call(lines[int(operation)%len(lines)]+"?"+values.Encode(), body)); r.Status >= http.StatusBadRequest {
			equal(t, state(), before)
			return
		}
		for _, line := range []string{"GET /containers/json?all=1", "GET /networks", "GET /volumes", "GET /images/json"} {
			equal(t, servicetest.Do(rt, call(line, "")).Status, http.StatusOK)
		}
		_, err = rt.TakeSnapshot("after")
		expect.NoError(t, err)
		doc, err := rt.ExportSnapshot("after")
		expect.NoError(t, err)
		expect.NoError(t, rt.SetControls(service.Controls{Snapshot: doc}))
	})
}

func TestThousandsOfMountsOrNetworksAreRefused(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{Images: scriptedImage})
	for around, entry := range map[string]string{
		`"HostConfig":{"Binds":[%s]}`: `"/host:/%d"`, `"HostConfig":{"Tmpfs":{%s}}`: `"/%d":""`, `"Volumes":{%s}`: `"/%d":{}`,
		`"HostConfig":{"VolumesFrom":[%s]}`: `"c%d"`, `"NetworkingConfig":{"EndpointsConfig":{%s}}`: `"n%d":{}`,
	} {
		entries := make([]string, 1025)
		for i := range entries {
			entries[i] = fmt.Sprintf(entry, i)
		}
		r := d.send("POST /containers/create", `{"Image":"app","Cmd":["x"],`+fmt.Sprintf(around, strings.Join(entries, ","))+"}")
		if r.status != http.StatusBadRequest || !strings.Contains(r.message(), "at most 1024") {
			t.Errorf("%s: got %d %s", around, r.status, r.body)
		}
	}
}

func TestOversizedInputIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{Images: scriptedImage, Service: service.Options{Limits: service.Limits{MaxBodyBytes: 1 << 10, MaxUploadBytes: 8 << 10}}})
	d.create("box", "")
	d.upload("/tmp", file{"fits", strings.Repeat("x", 2<<10)})
	equal(t, d.put("box", "/tmp", file{"big", strings.Repeat("x", 8<<10)}).status, http.StatusRequestEntityTooLarge)
	equal(t, d.send("POST /containers/create", `{"Image":"app","User":"`+strings.Repeat("x", 1<<10)+`"}`).status, http.StatusRequestEntityTooLarge)
	equal(t, len(d.download("box", "/tmp")), 2)
	equal(t, d.must("GET /info", "").text("Containers"), "1")
}
