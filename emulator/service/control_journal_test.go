package service_test

import (
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

func TestTheJournalHoldsNoBodiesOrQueryValues(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	for _, path := range []string{"/notes", "/nowhere"} {
		d.do(servicetest.Request{Method: "POST", Path: path + "?token=secret", Body: `{"text":"secret"}`}.With("Authorization", "secret"))
	}
	journal := d.admin(200, "GET /requests")
	d.equal("a secret shows", strings.Contains(journal+d.admin(200, "GET /metrics"), "secret"), false)
	d.contains(journal, `"path":"/notes","operationId":"Create","unmatched":false,"status":201,"ids":{"noteId":"`)
	d.contains(journal, `"unmatched":true,"status":404,"request":{"contentType":"application/json","bodyBytes":17`)
}

func TestTheJournalKeepsTheNewestAndFilters(t *testing.T) {
	t.Parallel()
	options := frozen
	options.JournalSize = 3
	d := drive(t, options)
	d.statuses(2, list)
	d.do(create.With("x-mockingbird-namespace", "other"))
	d.do(create.With("x-mockingbird-fault", "drop"))
	d.do(create.With("x-mockingbird-advance", "1h"))
	for query, want := range map[string][]uint64{
		"": {2, 4, 5}, "all=1": {2, 3, 4, 5}, "limit=1": {5}, "status=0": {4}, "method=post": {4, 5}, "operationId=List": {2},
		"since=2030-01-01T01:00:00Z": {5}, "namespace=other": {3}, "path=/none": nil,
	} {
		var journal struct{ Requests []service.Entry }
		d.must(servicetest.Reply{Body: d.admin(200, "GET /requests?"+query)}.Decode(&journal))
		var got []uint64
		for _, entry := range journal.Requests {
			got = append(got, entry.Seq)
		}
		d.equal(query, got, want)
	}
	d.admin(400, "GET /requests?limit=-1")
	d.admin(200, "DELETE /requests")
	d.equal("the entries left", strings.Count(d.admin(200, "GET /requests?all=1"), `"seq"`), 1)
}

func TestMetricsCoverAllNamespacesUnlessOneIsNamed(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{JournalSize: -1})
	d.statuses(2, servicetest.Request{Method: "PUT", Path: "/notes"})
	d.do(list.With("x-mockingbird-namespace", "other", "x-mockingbird-fault", "500"))
	d.contains(d.admin(200, "GET /metrics"),
		`{"requests":3,"byOperation":{"(unmatched) 404":2,"List 500":1},"unmatched":[{"method":"PUT","path":"/notes","count":2}],"faults":1`)
	d.admin(200, "DELETE /metrics?namespace=default")
	d.contains(d.admin(200, "GET /metrics"), `"requests":1`)
	d.equal("entries with the journal off", len(d.rt.Requests(service.Filter{})), 0)
}
