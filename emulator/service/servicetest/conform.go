package servicetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// Service is what [Conform] needs to know about a service.
type Service struct {
	// New starts an emulator with these options. The test closes it.
	New func(service.Options) (*service.Runtime, error)

	// Setup prepares an empty namespace for Write. It may use admin routes,
	// under the default prefix.
	Setup []Request

	// Write is a vendor request that adds a record with an id from Tx.NewID, and
	// calls Tx.Accept. It must succeed each time that it is sent.
	Write Request

	// Read is a vendor GET that succeeds after Setup, and whose body each Write
	// changes.
	Read Request
}

// Conform checks, in parallel subtests, that a service has the runtime's common
// behaviour: health, index, page and state; controls at boot, by route and by
// header; the admin key and prefix; isolated namespaces; history; and the same
// state from the same seed.
func Conform(t *testing.T, s Service) {
	for name, check := range map[string]func(*conformTest){
		"health, index and page answer":         answersBasics,
		"state shows what a write added":        showsState,
		"controls apply at boot":                obeysBoot,
		"controls apply by route":               obeysRoutes,
		"controls apply by header":              obeysHeaders,
		"the key guards a moved prefix":         guardsMovedPrefix,
		"namespaces are isolated":               isolatesNamespaces,
		"two boots from one seed agree":         repeatsFromSeed,
		"checkout, branches and reset rewind":   rewinds,
		"a snapshot moves to another emulator":  movesSnapshot,
		"a lost reply leaves an accepted write": acceptsLostReply,
		"it serves over TCP until closed":       servesTCP,
		"it serves in process until closed":     servesInProcess,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(&conformTest{T: t, Service: s})
		})
	}
}

// conformTest is one subtest, and the emulator that it started last.
type conformTest struct {
	*testing.T
	Service
	rt *service.Runtime
}

const admin = service.DefaultAdminPrefix

func (s *conformTest) boot(o service.Options) {
	s.Helper()
	rt, err := s.New(o)
	s.must(err)
	s.Cleanup(func() { s.must(rt.Close()) })
	s.rt = rt
}

// bootAndSetUp starts an emulator on a frozen clock, and sends it the Setup requests.
func (s *conformTest) bootAndSetUp(seed uint64) {
	s.Helper()
	s.boot(frozen(seed))
	s.prepare(service.DefaultNamespace)
}

func (s *conformTest) prepare(namespace string) {
	s.Helper()
	for _, request := range s.Setup {
		s.ok(request.With("x-mockingbird-namespace", namespace))
	}
}

func (s *conformTest) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *conformTest) ok(request Request) Reply {
	s.Helper()
	reply := Do(s.rt, request)
	if !succeeded(reply) {
		s.Fatalf("%v: got %v, want success", request, reply)
	}
	return reply
}

func (s *conformTest) expect(request Request, status int) {
	s.Helper()
	if reply := Do(s.rt, request); reply.Status != status {
		s.Fatalf("%v with %v: got %v, want status %d", request, request.Header, reply, status)
	}
}

func (s *conformTest) get(path string, v any) {
	s.Helper()
	s.must(s.ok(Request{Method: "GET", Path: admin + path}).Decode(v))
}

func (s *conformTest) post(path, body string) {
	s.Helper()
	s.ok(Request{Method: "POST", Path: admin + path, Body: body})
}

func (s *conformTest) records() string {
	s.Helper()
	text, err := dump(s.rt.Admin)
	s.must(err)
	return text
}

func (s *conformTest) same(what string, got, want any) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func answersBasics(s *conformTest) {
	s.boot(service.Options{})
	var health struct{ Status, Service, AdminUI string }
	s.get("/health", &health)
	s.same("health", health.Status, "ok")

	var index struct {
		Service    string
		Routes     []string
		Operations []struct{ OperationID, Summary string }
	}
	s.get("", &index)
	s.same("the index's service", index.Service, health.Service)
	s.same("the index lists the reset", slices.Contains(index.Routes, "POST /reset"), true)
	s.same("operations in the index", len(index.Operations), len(s.rt.Routes()))
	seen := map[string]bool{}
	for _, operation := range index.Operations {
		if operation.Summary == "" || seen[operation.OperationID] {
			s.Errorf("operation %s has no summary, or shares its id", operation.OperationID)
		}
		seen[operation.OperationID] = true
	}

	page := s.ok(Request{Method: "GET", Path: health.AdminUI})
	s.same("the page's type", page.Header.Get("Content-Type"), "text/html; charset=utf-8")
	s.same("the page names an outside address", strings.Contains(page.Body, "https://"), false)
	s.same("the identity header", strings.HasPrefix(page.Header.Get("x-mockingbird"), health.Service+"@"), true)
	s.expect(Request{Method: "GET", Path: "/no/such/route"}, http.StatusNotFound)
}

func showsState(s *conformTest) {
	s.bootAndSetUp(1)
	listed := func() (total int) {
		var state struct{ Collections []service.CollectionInfo }
		s.get("/state", &state)
		for _, c := range state.Collections {
			var page struct{ Records []service.Record }
			s.get("/state/"+c.Name, &page)
			s.same("records listed in "+c.Name, len(page.Records), min(c.Count, 50))
			total += c.Count
		}
		return total
	}
	before := listed()
	s.ok(s.Write)
	s.same("the write added records", listed() > before, true)
}

func obeysBoot(s *conformTest) {
	options := frozen(1)
	options.Controls.Faults = []service.Fault{{Status: http.StatusTeapot, Count: new(1)}}
	options.Namespaces = map[string]service.Controls{"later": {Clock: &service.ClockChange{Advance: time.Hour}}}
	s.boot(options)
	s.expect(s.Read, http.StatusTeapot)
	s.prepare(service.DefaultNamespace)
	s.ok(s.Read)
	for namespace, want := range map[string]time.Time{"default": epoch, "new": epoch, "later": epoch.Add(time.Hour)} {
		var clock service.Clock
		s.get("/clock?namespace="+namespace, &clock)
		s.same("the clock of "+namespace, clock.Now, want)
	}
}

func obeysRoutes(s *conformTest) {
	s.bootAndSetUp(1)
	s.post("/clock", `{"advance":"90m"}`)
	s.post("/faults", `{"preset":"rate_limited"}`)
	before := s.records()
	s.expect(s.Write, http.StatusTooManyRequests)
	s.same("records after a refused write", s.records(), before)
	s.ok(Request{Method: "DELETE", Path: admin + "/faults"})
	s.ok(s.Write)

	var journal struct{ Requests []service.Entry }
	s.get("/requests?faultId=rate_limited", &journal)
	s.same("faulted entries", len(journal.Requests), 1)
	s.same("the entry's time", journal.Requests[0].At, epoch.Add(90*time.Minute))
	var metrics service.Metrics
	s.get("/metrics", &metrics)
	s.same("refusals counted", metrics.ByOperation[journal.Requests[0].OperationID+" 429"], 1)
}

func obeysHeaders(s *conformTest) {
	s.bootAndSetUp(1)
	s.expect(s.Read.With("x-mockingbird-fault", "503"), http.StatusServiceUnavailable)
	s.expect(s.Read.With("x-mockingbird-fault", "drop"), 0)
	s.ok(s.Read.With("x-mockingbird-time", "2031-01-01T00:00:00Z", "x-mockingbird-virtual-time", "1", "x-mockingbird-delay", "1d"))
	s.same("the clock", s.rt.Clock().Now, time.Date(2031, time.January, 2, 0, 0, 0, 0, time.UTC))
	before := s.ok(s.Read.With("x-mockingbird-snapshot", "before")).Body
	s.ok(s.Write)
	s.same("a read after a restore", s.ok(s.Read.With("x-mockingbird-restore", "before")).Body, before)
}

func guardsMovedPrefix(s *conformTest) {
	s.boot(service.Options{AdminPrefix: "/_control/emulator", AdminKey: "sesame"})
	s.ok(Request{Method: "GET", Path: "/_control/emulator/health"})
	s.ok(Request{Method: "GET", Path: "/_control/emulator/ui"})
	s.expect(Request{Method: "GET", Path: admin + "/health"}, http.StatusNotFound)

	var index struct{ Routes []string }
	s.must(s.ok(Request{Method: "GET", Path: "/_control/emulator"}.With("x-mockingbird-admin-key", "sesame")).Decode(&index))
	for _, route := range index.Routes {
		if method, path, _ := strings.Cut(route, " "); path != "/health" && strings.TrimSuffix(path, "/") != "/ui" {
			s.expect(Request{Method: method, Path: "/_control/emulator" + path}.With("x-mockingbird-admin-key", "wrong"), http.StatusUnauthorized)
		}
	}
	s.expect(s.Read.With("x-mockingbird-fault", "503"), http.StatusUnauthorized)
	s.expect(s.Read.With("x-mockingbird-fault", "503", "x-mockingbird-admin-key", "sesame"), http.StatusServiceUnavailable)
}

func isolatesNamespaces(s *conformTest) {
	s.bootAndSetUp(1)
	s.prepare("other")
	empty := s.ok(s.Read).Body
	s.ok(s.Write.With("x-mockingbird-namespace", "other"))
	s.same("a read of the default namespace", s.ok(s.Read).Body, empty)

	byPath := s.Read
	byPath.Path = admin + "/ns/other" + s.Read.Path
	written := s.ok(byPath).Body
	s.same("the write shows in its namespace", written != empty, true)
	s.post("/reset", "")
	s.post("/faults", `{"status":500}`)
	s.post("/clock", `{"advance":"1d"}`)
	s.same("a read by header", s.ok(s.Read.With("x-mockingbird-namespace", "other")).Body, written)
}

func repeatsFromSeed(s *conformTest) {
	after := func(seed uint64) string {
		s.bootAndSetUp(seed)
		s.ok(s.Write)
		s.ok(s.Write)
		return s.records()
	}
	first := after(7)
	s.same("records from the same seed", after(7), first)
	s.same("another seed gives other ids", after(8) != first, true)
}

func rewinds(s *conformTest) {
	s.boot(frozen(1))
	fresh := s.records()
	s.prepare(service.DefaultNamespace)
	checkpoint := s.ok(s.Write).Header.Get("x-mockingbird-checkpoint")
	one := s.ok(s.Read).Body
	second := s.ok(s.Write).Body
	two := s.ok(s.Read).Body
	s.same("a read at the checkpoint", s.ok(s.Read.With("x-mockingbird-at", checkpoint)).Body, one)

	s.post("/branches/side", "")
	s.post("/branches/main/checkout", fmt.Sprintf(`{"checkpoint":%q}`, checkpoint))
	s.same("main after the checkout", s.ok(s.Read).Body, one)
	s.same("the branch after main's checkout", s.ok(s.Read.With("x-mockingbird-branch", "side")).Body, two)
	s.same("the second write, replayed", s.ok(s.Write).Body, second)

	s.post("/reset", "")
	s.same("records after a reset", s.records(), fresh)
	s.same("checkpoints after a reset", len(s.rt.Timeline().Checkpoints), 1)
}

func movesSnapshot(s *conformTest) {
	s.bootAndSetUp(1)
	s.ok(s.Write)
	s.post("/snapshots", `{"name":"moved"}`)
	var document json.RawMessage
	s.get("/snapshots/moved", &document)
	read, next := s.ok(s.Read).Body, s.ok(s.Write).Body

	s.boot(service.Options{Seed: 2})
	s.ok(Request{Method: "PUT", Path: admin + "/snapshots/moved", Body: string(document)})
	s.post("/snapshots/moved/restore", "")
	s.same("a read on the other emulator", s.ok(s.Read).Body, read)
	s.same("the next write on the other emulator", s.ok(s.Write).Body, next)
}

func acceptsLostReply(s *conformTest) {
	s.bootAndSetUp(1)
	before := s.ok(s.Read).Body
	s.post("/faults", `{"effect":"accepted_drop","count":1}`)
	s.expect(s.Write, 0)
	entry := s.rt.Requests(service.Filter{Limit: 1})[0]
	if entry.Status != 0 || !entry.Accepted || entry.Checkpoint != s.rt.Timeline().Branches[service.MainBranch] {
		s.Fatalf("the journal has %+v, want status 0, accepted at the newest checkpoint", entry)
	}
	s.same("the write took effect", s.ok(s.Read).Body != before, true)
}

func servesTCP(s *conformTest) {
	s.bootAndSetUp(1)
	address, err := s.rt.Listen("tcp", "")
	s.must(err)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	url := "http://" + address.String() + s.Read.Path
	response, err := client.Get(url)
	s.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.must(err)
	s.same("the body over TCP", string(body), s.ok(s.Read).Body)
	s.must(s.rt.Close())
	s.expect(s.Write, 0)
}

func servesInProcess(s *conformTest) {
	s.bootAndSetUp(1)
	send := SendOver(s.rt.HTTPClient(), "https://vendor.invalid")
	_, err := send(s.Write)
	s.must(err)
	reply, err := send(s.Read)
	s.must(err)
	s.same("the body in process", reply.Body, s.ok(s.Read).Body)
	_, err = send(s.Read.With("x-mockingbird-fault", "drop"))
	s.same("a dropped connection is an error", err != nil, true)
	s.must(s.rt.Close())
	_, err = send(s.Read)
	s.same("a request after Close fails with ErrEnded", errors.Is(err, service.ErrEnded), true)
}
