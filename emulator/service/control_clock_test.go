package service_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

func TestAnAdvanceRunsTimersInOrderAtTheirOwnTimes(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	in := d.rt.Instance()
	var log []string
	mark := func(name string) func() {
		return func() { log = append(log, fmt.Sprint(name, " ", in.Now().Sub(epoch))) }
	}
	in.AfterFunc(3*time.Second, mark("late"))
	in.AfterFunc(time.Second, func() { mark("first")(); in.AfterFunc(time.Second, mark("chained")) })
	in.AfterFunc(time.Second, mark("tied"))
	in.AfterFunc(time.Second, mark("stopped"))()
	in.AfterFunc(time.Hour, mark("not due"))
	d.must(d.rt.Advance(time.Minute))
	d.equal("the timers", log, []string{"first 1s", "tied 1s", "chained 2s", "late 3s"})
	d.equal("the time", d.rt.Clock().Now, epoch.Add(time.Minute))
}

func TestTimersFollowRealTimeOnlyWhileTheClockRuns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := drive(t, service.Options{})
		count := func(after time.Duration) int {
			time.Sleep(after)
			synctest.Wait()
			return notes.Len(d.rt.Instance().View())
		}
		d.want(201, servicetest.Request{Method: "POST", Path: "/notes?ttl=10s", Body: create.Body})
		d.equal("notes after 4 s", count(4*time.Second), 1)
		d.admin(200, `POST /clock {"freeze":true}`)
		d.equal("notes after a frozen hour", count(time.Hour), 1)
		d.admin(200, `POST /clock {"advance":"3s","freeze":false}`)
		d.equal("notes just before they are due", count(3*time.Second-1), 1)
		d.equal("notes when they are due", count(1), 0)
	})
}

func TestTheClockRouteTakesEachFormOfTime(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{})
	for _, step := range [][2]string{
		{`{"set":"2031-02-03T04:05:06+01:00","freeze":true}`, "2031-02-03T03:05:06Z"},
		{`{"now":0}`, "1970-01-01T00:00:00Z"},
		{`{"advance":1500}`, "1970-01-01T00:00:01.5Z"},
		{`{"set":"2030-01-01","advance":"-1.5d"}`, "2029-12-30T12:00:00Z"},
		{`{"advance":"1h30m","autoAdvance":"1m"}`, "2029-12-30T13:30:00Z"},
	} {
		d.contains(d.admin(200, "POST /clock "+step[0]), `"iso":"`+step[1]+`"`)
	}
	d.statuses(2, list)
	for _, bad := range []string{`{"speed":2}`, `{"advance":"soon"}`, `{"advance":1e300}`, `{"advance":"NaN"}`, `{"set":"9999-01-01"}`, `{"autoAdvance":-1}`, `{} {}`} {
		d.admin(400, "POST /clock "+bad)
	}
	d.contains(d.admin(200, "GET /clock"), `"iso":"2029-12-30T13:32:00Z"`)
	d.contains(d.admin(200, `POST /clock {"reset":true}`), `"frozen":false,"offsetMs":0,"autoAdvanceMs":0`)
}

func TestControlsMarshalledInGoMeanTheSameOnTheirRoute(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{})
	for _, change := range []service.ClockChange{
		{Reset: true, Freeze: new(true), Set: epoch, Advance: time.Millisecond},
		{Advance: time.Hour, AutoAdvance: new(time.Second)},
		{},
	} {
		body, err := json.Marshal(service.Controls{Clock: &change})
		d.must(err)
		d.admin(200, "PUT /controls "+string(body))
	}
	clock := d.rt.Clock()
	d.equal("the time", clock.Now, epoch.Add(time.Hour+time.Millisecond))
	d.equal("the step", clock.AutoAdvance, time.Second)
}
