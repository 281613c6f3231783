package service_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

func TestACheckoutRewindsRecordsTimersAndTheClock(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	at := d.want(201, servicetest.Request{Method: "POST", Path: "/notes?ttl=1m", Body: create.Body}).Header.Get("x-mockingbird-checkpoint")
	d.must(d.rt.Advance(time.Hour))
	d.add("later")
	d.admin(200, `POST /branches/main/checkout {"checkpoint":"`+at+`"}`)
	d.equal("the notes and the time", []any{d.texts(), d.rt.Clock().Now}, []any{"milk", epoch})
	d.must(d.rt.Advance(time.Minute))
	d.equal("the notes once the timer is due again", d.texts(), "")

	d.contains(d.admin(409, `POST /branches/main/checkout {"checkpoint":"cp_zz"}`), "no checkpoint cp_zz")
	d.admin(400, `POST /branches/main/checkout`)
	d.admin(409, `POST /checkpoints {"branch":"nonesuch"}`)
}

func TestBranchesDivergeFromTheirFork(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	first := d.add("a")
	d.update(func(tx *service.Tx) { notes.Put(tx, "id", note{Text: "unrecorded"}) })
	side := d.add("b", "x-mockingbird-branch", "side")
	d.add("c")
	d.admin(201, `POST /branches/old {"at":"`+first+`"}`)
	d.admin(201, `POST /branches/side`)
	for branch, want := range map[string]string{"main": "a unrecorded c", "side": "a unrecorded b", "old": "a"} {
		d.equal(branch, d.texts("x-mockingbird-branch", branch), want)
	}
	d.equal("side's head", d.rt.Timeline().Branches["side"], side)
	d.contains(d.admin(200, "GET /state/notes?branch=old"), `"count":1`)
}

func TestAtReadsThePastAndAWriteRewindsToIt(t *testing.T) {
	t.Parallel()
	options := frozen
	options.AdminKey = "key"
	d := drive(t, options)
	first := d.add("a")
	d.add("b")
	d.equal("the past", d.texts("x-mockingbird-at", first), "a")
	d.want(401, create.With("x-mockingbird-at", first))
	d.equal("the present", d.texts(), "a b")
	d.add("c", "x-mockingbird-at", first, "x-mockingbird-admin-key", "key")
	d.equal("the new present", d.texts(), "a c")
	d.want(409, list.With("x-mockingbird-at", "cp_none"))
	d.want(400, list.With("x-mockingbird-at", first, "x-mockingbird-reset", "1", "x-mockingbird-admin-key", "key"))
	d.equal("after a reset by header", d.texts("x-mockingbird-reset", "true", "x-mockingbird-admin-key", "key"), "")
}

func TestOldCheckpointsGoButBranchHeadsStay(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{MaxCheckpoints: 2})
	d.add("side", "x-mockingbird-branch", "side")
	d.statuses(35, create)
	d.want(404, servicetest.Request{Method: "DELETE", Path: "/notes/none"})
	var kept []string
	for _, checkpoint := range d.rt.Timeline().Checkpoints {
		kept = append(kept, checkpoint.ID)
	}
	d.equal("the checkpoints", kept, []string{"cp_00000002", "cp_00000010", "cp_00000011"})
	d.must(d.rt.Checkout("main", kept[0]))
	d.equal("the notes", d.texts(), "side")
}

func TestAResetKeepsTheClockTheFaultsAndTheJournal(t *testing.T) {
	t.Parallel()
	def := notesDefinition()
	def.Init = func(tx *service.Tx) error { notes.Put(tx, "welcome", note{Text: "hello"}); return nil }
	d := driveDefinition(t, def, frozen)
	d.add("a", "x-mockingbird-advance", "1h", "x-mockingbird-branch", "side")
	d.add("b", "x-mockingbird-namespace", "other")
	d.admin(201, `POST /faults {"method":"DELETE","drop":true}`)
	d.equal("the reply", d.admin(200, "POST /reset?all=1"), `{"reset":["default","other"],"status":"ok"}`)
	d.equal("what is kept", []any{d.rt.Clock().Now, len(d.rt.Faults()), len(d.rt.Requests(service.Filter{}))}, []any{epoch.Add(time.Hour), 1, 1})
	d.equal("the branches", d.rt.Timeline().Branches, map[string]string{"main": "cp_00000001"})
	d.equal("the other namespace", d.texts("x-mockingbird-namespace", "other"), "hello")
}

func TestResumeSeesEveryStateThatComesFromHistory(t *testing.T) {
	t.Parallel()
	def := notesDefinition()
	def.Resume = func(tx *service.Tx) error {
		if notes.Len(tx) > 1 {
			return service.Errorf(409, "too many to resume")
		}
		notes.Put(tx, "resumed", note{Text: "resumed"})
		return nil
	}
	d := driveDefinition(t, def, frozen)
	one := d.add("a", "x-mockingbird-snapshot", "one")
	two := d.add("b")
	d.admin(409, `POST /branches/main/checkout {"checkpoint":"`+two+`"}`)
	d.equal("after a refused checkout", d.texts(), "a b")
	d.equal("a branch", d.texts("x-mockingbird-branch", "side", "x-mockingbird-at", one), "a resumed")
	d.equal("a restore", d.texts("x-mockingbird-restore", "one"), "a resumed")
}

func TestASnapshotCarriesControlsAndTimersThroughJSON(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.want(201, servicetest.Request{Method: "POST", Path: "/notes?ttl=1m", Body: create.Body})
	d.admin(200, `PUT /controls {"seed":3,"virtualTime":true,"latency":{"jitter":"1s"},"faults":[{"preset":"flaky","count":9}]}`)
	d.statuses(5, list)
	d.contains(d.admin(201, "POST /snapshots"), `"id":"snap_1"`)
	var doc service.Snapshot
	d.must(json.Unmarshal([]byte(d.admin(200, "GET /snapshots/snap_1")), &doc))

	twin := drive(t, service.Options{Controls: service.Controls{Snapshot: &doc}})
	d.equal("the faults that follow", twin.statuses(30, list), d.statuses(30, list))
	d.equal("the clock after the jitter", twin.rt.Clock().Now, d.rt.Clock().Now)
	d.equal("the notes", twin.texts(), "milk")
	d.must(twin.rt.Advance(time.Minute))
	d.equal("the notes once the timer is due", twin.texts(), "")
}

func TestAForeignOrBrokenSnapshotIsRefused(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.add("kept", "x-mockingbird-snapshot", "good")
	good := d.admin(200, "GET /snapshots/good")
	for _, edit := range [][3]string{
		{"snapshot/v1", "snapshot/v2", "unknown snapshot format"}, {`"service":"notes"`, `"service":"fly"`, "is of fly"},
		{`"collection":"notes"`, `"collection":"todos"`, "no collection"}, {`"text":"kept"`, `"text":1`, "invalid JSON"},
		{`{"text":"kept"}`, `null`, "cannot be null"}, {`"name":"ids"`, `"name":"other"`, "sequence"},
	} {
		d.contains(d.admin(400, "PUT /snapshots/bad "+strings.Replace(good, edit[0], edit[1], 1)), edit[2])
	}
	d.admin(404, "POST /snapshots/bad/restore")
	d.admin(200, "DELETE /snapshots/good")
	d.want(404, list.With("x-mockingbird-restore", "good"))
	d.equal("the notes", d.texts(), "kept")
}

func TestRecordsCanBeReadAndEditedAsJSON(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.contains(d.admin(201, `POST /state/notes {"value":{"text":"a","tags":["x"]}}`), `"id":"notes_1"`)
	d.admin(201, `POST /state/notes {"id":"a/b","value":{"text":"b"}}`)
	d.admin(409, `POST /state/notes {"id":"a/b","value":{"text":"again"}}`)
	d.admin(400, `PUT /state/notes/a/b {"value":{"txet":"typo"}}`)
	d.admin(404, `PUT /state/notes/none {"value":{}}`)
	d.contains(d.admin(200, `PATCH /state/notes/notes_1 {"value":{"Text":"merged"}}`), `{"text":"merged","tags":["x"]}`)
	d.contains(d.admin(200, "GET /state"), `[{"name":"tags","kind":"array","optional":true},{"name":"text","kind":"string","optional":false}]`)
	d.contains(d.admin(200, "GET /state/notes?limit=1"), `"next":1`)
	d.contains(d.admin(200, "GET /state/notes?offset=1"), `"next":null,"records":[{"collection":"notes","id":"a/b"`)
	d.admin(200, "DELETE /state/notes/a%2Fb")
	d.equal("the notes", d.texts(), "merged")
	d.equal("checkpoints", len(d.rt.Timeline().Checkpoints), 5)
}
