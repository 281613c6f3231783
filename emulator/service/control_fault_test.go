package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

func TestARuleHitsOnlyWhatItMatches(t *testing.T) {
	t.Parallel()
	tagged := servicetest.Request{Method: "GET", Path: "/notes?tag=x"}.With("x-tenant", "a")
	remove := servicetest.Request{Method: "DELETE", Path: "/notes/1"}
	for match, want := range map[string]string{
		`"operationId":"Create"`: "-X--", `"method":"get"`: "X-X-", `"path":"/notes"`: "XXX-", `"pathPrefix":"/notes/"`: "---X",
		`"pathPattern":"\\d$"`: "---X", `"query":{"tag":"*"}`: "--X-", `"query":{"tag":"y"}`: "----",
		`"requestHeaders":{"X-TENANT":"a"}`: "--X-", `"method":"POST","pathPrefix":"/notes/"`: "----", `"namespace":"other"`: "----",
	} {
		d := drive(t, frozen)
		d.admin(201, `POST /faults {"status":418,`+match+`}`)
		got := ""
		for _, request := range []servicetest.Request{list, create, tagged, remove} {
			got += map[bool]string{true: "X", false: "-"}[d.do(request).Status == 418]
		}
		d.equal(match, got, want)
	}
}

func TestARuleKeepsToItsSchedule(t *testing.T) {
	t.Parallel()
	for schedule, want := range map[string][]int{
		`"count":2`: {500, 500, 200, 200, 200, 200}, `"count":0`: {200, 200, 200, 200, 200, 200},
		`"after":1,"every":2`: {200, 200, 500, 200, 500, 200}, `"rate":0`: {200, 200, 200, 200, 200, 200},
		`"from":"2s","until":"2030-01-01T00:00:04Z"`: {200, 500, 500, 200, 200, 200},
	} {
		d := drive(t, frozen)
		d.admin(200, `POST /clock {"autoAdvance":"1s"}`)
		d.admin(201, `POST /faults {"status":500,`+schedule+`}`)
		d.equal(schedule, d.statuses(6, list), want)
	}
}

func TestARateIsSeeded(t *testing.T) {
	t.Parallel()
	draws := func(seed uint64) []int {
		return drive(t, service.Options{Seed: seed, Controls: service.Controls{Faults: []service.Fault{{Preset: "flaky"}}}}).statuses(200, list)
	}
	first := draws(1)
	if hits := strings.Count(fmt.Sprint(first), "503"); hits < 70 || hits > 130 || !slices.Equal(first, draws(1)) || slices.Equal(first, draws(2)) {
		t.Errorf("%d hits of 200, or the draws do not follow the seed", hits)
	}
}

func TestTheFirstFinalRuleAnswers(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.admin(200, `PUT /controls {"virtualTime":true,"latency":{"delay":"1s","operations":{"Create":"1h"}},"faults":[
		{"delay":"2s"}, {"id":"teapot","status":418,"body":"short and stout","headers":{"x-why":"tea"},"count":1},
		{"status":502,"body":{"a":1},"count":1}, {"status":503,"body":null,"count":1}, {"status":504,"count":1}]}`)
	first := d.want(418, list)
	d.equal("the reply", []string{first.Body, first.Header.Get("x-why"), first.Header.Get("x-mockingbird-fault")}, []string{"short and stout", "tea", "teapot"})
	d.equal("the time taken", d.rt.Clock().Now, epoch.Add(3*time.Second))
	d.equal("a JSON body", d.want(502, list).Body, `{"a":1}`)
	d.equal("a null body", d.want(503, list).Body, "")
	d.equal("the default body", d.want(504, list).Body, `{"message":"Injected by Mockingbird"}`+"\n")
	d.contains(d.admin(200, "GET /faults/teapot"), `"seen":1,"hits":1,"remaining":0`)
	d.want(201, create)
	d.equal("the time taken", d.rt.Clock().Now, epoch.Add(time.Hour+14*time.Second))
}

func TestDelaysAndTimeoutsTakeRealTime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d, began := drive(t, frozen), time.Now()
		d.want(200, list.With("x-mockingbird-fault", "slow"))
		d.equal("the delay", time.Since(began), 2*time.Second)
		d.want(0, create.With("x-mockingbird-timeout", "3s"))
		d.equal("the hold", time.Since(began), 5*time.Second)
		d.equal("the notes", d.texts(), "")

		time.AfterFunc(time.Second, func() { _ = d.rt.Close() })
		d.want(503, list.With("x-mockingbird-delay", "1d"))
		d.equal("a delay that Close ends", time.Since(began), 6*time.Second)
	})
}

func TestTheFaultHeaderTakesEachForm(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	for value, want := range map[string]string{
		"drop": "0", "forbidden": `403 {"message":"Injected by Mockingbird"}`, "status=418; body=a=b; header.x-a=1": "418 a=b",
		`{"status":409,"body":"no"}`: "409 no", "preset=unavailable; status=500; body=null": "500", "truncate=1": "0 [",
	} {
		d.equal(value, d.do(list.With("x-mockingbird-fault", value)).String(), want)
	}
	for _, bad := range []string{"99", "nonesuch", "colour=red", "delay=-1", `{"stat":1}`, ";"} {
		d.want(400, create.With("x-mockingbird-fault", bad, "x-mockingbird-advance", "1h"))
	}
	d.equal("the clock after refused headers", d.rt.Clock().Now, epoch)
	d.equal("stored rules", len(d.rt.Faults()), 0)
}

func TestAnInvalidRuleChangesNothing(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	for _, bad := range []string{
		`{}`, `{"status":99}`, `{"status":500,"colour":1}`, `{"drop":true,"rate":2}`, `{"drop":true,"count":-1}`, `{"drop":true,"pathPattern":"("}`,
		`{"drop":true,"operationId":"Craete"}`, `{"effect":"nonesuch"}`, `{"drop":true,"namespace":"a b"}`, `{"delay":"1000d"}`,
	} {
		d.admin(400, "POST /faults "+bad)
		d.admin(400, `PUT /controls {"seed":9,"clock":{"advance":1},"faults":[{"drop":true},`+bad+`]}`)
	}
	d.admin(404, `POST /faults/presets/nonesuch`)
	d.equal("the seed and the clock", []any{d.rt.Settings().Seed, d.rt.Clock().Now}, []any{uint64(0), epoch})
	d.contains(d.admin(201, `POST /faults {"drop":true}`), `"id":"fault_1"`)
}

func TestAPresetReplacesItselfAndTakesOverrides(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.admin(201, `POST /faults {"preset":"rate_limited"}`)
	d.admin(201, `POST /faults/presets/rate_limited {"operationId":"Create"}`)
	d.want(200, list)
	d.equal("Retry-After", d.want(429, create).Header.Get("Retry-After"), "1")
	d.admin(200, "PUT /faults "+d.admin(200, "GET /faults"))
	d.admin(200, "DELETE /faults?id=rate_limited")
	d.admin(404, "DELETE /faults/rate_limited")
}

func TestARuleForAllNamespacesOutlivesAClearOfOne(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.admin(201, `POST /faults {"namespace":"*","status":500}`)
	d.admin(200, "DELETE /faults")
	d.want(500, list.With("x-mockingbird-namespace", "new"))
	d.admin(200, "DELETE /faults?all=1")
	d.want(200, list)
}

func TestAnAcceptedDropSparesARefusal(t *testing.T) {
	t.Parallel()
	def := notesDefinition()
	def.Presets = service.MutationPresets("create", "Create")
	d := driveDefinition(t, def, frozen)
	d.admin(201, `POST /faults {"preset":"create_accepted_drop"}`)
	d.want(400, servicetest.Request{Method: "POST", Path: "/notes", Body: `{}`})
	d.want(0, create)
	entries := d.rt.Requests(service.Filter{FaultID: "create_accepted_drop"})
	d.equal("requests that the rule hit", len(entries), 1)
	d.equal("accepted", entries[0].Accepted, true)
	d.equal("checkpoints", len(d.rt.Timeline().Checkpoints), 2)
	_, err := d.rt.Record("notes", entries[0].IDs["noteId"])
	d.must(err)
	d.want(201, create)
}

func TestControlsGoBackToBootAndRecordsStay(t *testing.T) {
	t.Parallel()
	options := frozen
	options.Controls.Faults = []service.Fault{{Method: "DELETE", Drop: true}}
	d := drive(t, options)
	d.add("kept")
	d.admin(200, `PUT /controls {"seed":5,"clock":{"advance":"1d"},"virtualTime":true,"latency":"1s","faults":[]}`)
	d.admin(200, "DELETE /controls")
	got := d.rt.Settings()
	d.equal("the controls", []any{got.Seed, got.Clock.Now, got.VirtualTime, got.Latency.Delay, len(got.Faults)}, []any{uint64(0), epoch, false, time.Duration(0), 1})
	d.equal("the notes", d.texts(), "kept")
}

func FuzzControlsNeverBreakTheRuntime(f *testing.F) {
	for _, seed := range []string{
		"503", "status=418; delay=1s; header.a=b", "1.5d", "2030-01-01", "cp_00000001", `{"status":500,"from":"1s"}`, "true",
		`{"clock":{"advance":"1h"},"latency":{"operations":{"List":5}},"faults":[{"preset":"slow"}]}`,
		`{"snapshot":{"format":"mockingbird.snapshot/v1","records":[{"collection":"timers","id":"t","value":{"timer":"expiry"}}]}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d := drive(t, service.Options{Controls: service.Controls{VirtualTime: new(true)}})
		check := func(request servicetest.Request) {
			if reply := d.do(request); reply.Status >= 500 && reply.Header.Get("x-mockingbird-fault") == "" {
				t.Fatalf("%v with %v: %v", request, request.Header, reply)
			}
		}
		for _, name := range strings.Fields("namespace branch at reset restore seed time advance delay timeout fault snapshot") {
			check(create.With("x-mockingbird-"+name, text))
		}
		for _, line := range []string{"POST /faults", "POST /clock", "PUT /latency", "POST /state/notes", "PUT /snapshots/s", "PUT /controls", "GET /controls"} {
			method, path, _ := strings.Cut(line, " ")
			check(servicetest.Request{Method: method, Path: "/__admin" + path, Body: text})
		}
	})
}
