package emulator_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/fly"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

// The emulators of commit 301844a exported the snapshots that these tests read.
// Each has a record in every collection, and a fault with one of its two hits
// left. Never regenerate them: they stand for the files that users have kept.

// expectedReply is a request, and the status and some text that its reply must have.
type expectedReply struct {
	method, path, body string
	status             int
	text               string
}

func TestADockerSnapshotOfTheFirstReleaseStillOpens(t *testing.T) {
	t.Parallel()
	const exec = "5b022195276afa537287488a71c9dfe5cb7fd335818ed5d94d16012da3abb163"
	e := emulator.Start(t, emulator.Options{})
	checkStoredSnapshot(t, e.Runtime, "testdata/docker-301844a.json", []expectedReply{
		{"GET", "/volumes", "", 503, "Injected"},
		{"GET", "/volumes", "", 200, `"Name":"data"`},
		{"GET", "/containers/done/logs?stdout=1", "", 200, "an old line"},
		{"GET", "/containers/done/archive?path=/data/note", "", 200, "an old file"},
		{"GET", "/containers/server/json", "", 200, `"ExitCode":137`}, // a running program is in no snapshot
		{"GET", "/exec/" + exec + "/json", "", 200, `"ExitCode":1`},
		{"GET", "/containers/scripted/json", "", 200, `"Status":"running"`},
		{"GET", "/__admin/docker/containers/scripted/termination", "", 200, `"operation":"kill","signal":1`},
		{"GET", "/networks/backend", "", 200, "172.18.0.0/16"},
		{"GET", "/events?since=1&until=1893553445", "", 200, "exec_die"},
		{"GET", "/info", "", 200, "name=rootless"},
		// The emulator that wrote the snapshot gave its next container this id too.
		{"POST", "/containers/create", `{"Image":"scripted:1"}`, 201, "65b5281bf090"},
		{"POST", "/containers/server/start", "", 204, ""},
	})
}

func TestAFlySnapshotOfTheFirstReleaseStillOpens(t *testing.T) {
	t.Parallel()
	const app = "/v1/apps/shop"
	const machine = app + "/machines/ce4561620426d0"
	e := fly.Start(t, fly.Options{})
	checkStoredSnapshot(t, e.Runtime, "testdata/fly-301844a.json", []expectedReply{
		{"GET", "/v1/apps", "", 503, "Injected"},
		{"GET", "/v1/apps", "", 200, `"name":"shop"`},
		{"GET", app + "/volumes", "", 200, `"attached_machine_id":"ce4561620426d0"`},
		{"GET", app + "/secrets/TOKEN?show_secrets=true", "", 200, "an old secret"},
		{"GET", app + "/ip_assignments", "", 200, "198.18.129.29"},
		{"GET", app + "/certificates", "", 200, "shop.example.com"},
		{"GET", machine + "/versions", "", 200, `"image":"web:1"`},
		{"GET", machine + "/metadata", "", 200, `"role":"front"`},
		{"POST", machine + "/stop", "", 409, "an old lease"},
		// The emulator that wrote the snapshot gave its next volume this id too.
		{"POST", app + "/volumes", `{"name":"next"}`, 200, "vol_9c3a48a065a16c88"},
		// The timer of an unfinished update is in the snapshot.
		{"GET", machine, "", 200, `"state":"replacing"`},
		{"POST", "/__admin/clock", `{"advance":"1s"}`, 200, `"frozen":true`},
		{"GET", machine, "", 200, `"state":"started"`},
	})
}

// checkStoredSnapshot imports a file, checks that exporting it again loses
// nothing, restores it, and sends the requests in order.
func checkStoredSnapshot(t *testing.T, rt *service.Runtime, file string, replies []expectedReply) {
	t.Helper()
	send := func(want expectedReply) string {
		t.Helper()
		request := servicetest.Request{Method: want.method, Path: want.path, Body: want.body}
		got := servicetest.Do(rt, request.With("Content-Type", "application/json"))
		if got.Status != want.status || !strings.Contains(got.Body, want.text) {
			t.Fatalf("%s %s: got %v, want %d with %q", want.method, want.path, got, want.status, want.text)
		}
		return got.Body
	}
	decode := func(text string) (value any) {
		t.Helper()
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		return value
	}
	stored, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}

	const path = "/__admin/snapshots/old"
	send(expectedReply{"PUT", path, string(stored), 200, ""})
	checkNothingLost(t, "snapshot", decode(string(stored)), decode(send(expectedReply{"GET", path, "", 200, ""})))
	send(expectedReply{"POST", path + "/restore", "", 200, ""})
	for _, want := range replies {
		send(want)
	}
}

// checkNothingLost compares decoded JSON. The new value may have further fields.
func checkNothingLost(t *testing.T, path string, old, now any) {
	t.Helper()
	switch old := old.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range old {
			checkNothingLost(t, path+"."+name, value, fields[name])
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(old) {
			t.Errorf("%s had %d items, and now has %d", path, len(old), len(items))
			return
		}
		for i := range old {
			checkNothingLost(t, fmt.Sprintf("%s[%d]", path, i), old[i], items[i])
		}
	default:
		if old != now {
			t.Errorf("%s was %v, and is now %v", path, old, now)
		}
	}
}
