//go:build engine

package adminpage_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func TestACheckoutIsConfirmedAndItsRowKeepsStill(t *testing.T) {
	t.Parallel()
	server, url := startDocker(t)
	p := open(t, url+"/__admin/ui", url)
	p.shows("#timeline", "cp_")
	p.do(chromedp.Focus(chromedp.CSS("#add-checkpoint input")))
	p.press("before reports" + kb.Enter)
	p.shows("#timeline li:first-child", "★ before reports")
	mine := server.Timeline().Branches[service.MainBranch]

	p.click("#timeline li:first-child code") // leaves the pointer on the row
	send(t, server, 201, `POST /containers/create?name=reports {"Image":"shop/api:2","Cmd":["run"]}`)
	send(t, server, 200, `POST /__admin/clock {"advance":"1h"}`)
	p.shows("#timeline.held li:first-child", mine)
	p.click("#timeline li:first-child button")
	for _, want := range []string{"Put main back at " + mine + " (before reports)?", "docker-containers: 1 record removed", "running on the branch is ended", "from 2030-01-01 10:30:03.600 UTC to 2030-01-01 09:30:03.600 UTC"} {
		p.shows("#checkout", want)
	}
	p.picture("checkout")
	p.press(kb.Enter) // Cancel has the focus
	p.until("the focus", "Check out "+mine, p.focused)
	send(t, server, 200, "GET /containers/reports/json")

	p.press(kb.Enter)
	p.shows("#checkout", mine)
	p.use("Go back to it", kb.Enter)
	p.shows("#notice", "main is at "+mine)
	send(t, server, 404, "GET /containers/reports/json")
	p.click("#manual-only")
	p.shows("#timeline li:only-child", mine)
}

func TestThePageSaysWhenTheEmulatorHangsOrHasAnotherKey(t *testing.T) {
	t.Parallel()
	var backend atomic.Pointer[http.Handler]
	serve := func(h http.Handler) { backend.Store(&h) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*backend.Load()).ServeHTTP(w, r) }))
	t.Cleanup(front.Close)
	serve(startFly(t, frozen))
	p := open(t, front.URL+"/__admin/ui", front.URL)
	p.shows("#collections", "fly-apps 1")

	serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	p.shows("#offline", "does not answer")
	serve(startFly(t, service.Options{AdminKey: "another"}))
	p.shows("#unlock", "admin key")
	if offline := evaluate[string](p, `document.querySelector("#offline").textContent`); offline != "" {
		t.Errorf("the page still says %q", offline)
	}
	p.press("another" + kb.Enter)
	p.shows("#collections", "fly-apps 1")
}

func TestAnOpenPageLeavesADeletedNamespaceDeleted(t *testing.T) {
	t.Parallel()
	server := startFly(t, frozen)
	send(t, server, 200, "GET /v1/apps?org_slug=acme", "x-mockingbird-namespace", "brief")
	p := open(t, server.URL+"/__admin/ui?namespace=brief", server.URL)
	p.shows("#collections", "fly-apps 0")
	p.must(server.DeleteNamespace("brief"))
	p.shows("#problem", "brief has been deleted")
	p.shows("#collections", "fly-apps 1")
	if names := server.Namespaces(); slices.Contains(names, "brief") {
		t.Errorf("the namespaces are %v", names)
	}
}

func TestFormsTakeWhatPeopleTypeAndActOnce(t *testing.T) {
	t.Parallel()
	server := startFly(t, frozen)
	p := open(t, server.URL+"/__admin/ui", server.URL)
	p.shows("#now", "2030")
	for typed, want := range map[string]string{"2031-02-03 04:05:06.789 UTC": "2031-02-03 04:05:06.789 UTC", "2032": "2032-01-01 00:00:00.000 UTC"} {
		p.use("To", typed+kb.Enter)
		p.shows("#now", want)
		p.press(strings.Repeat(kb.Backspace, len(typed)))
	}

	p.use("A rule of your own", kb.Enter)
	p.use("Delay", "2s")
	p.pressTwice("#add-rule button", "#add-rule button")
	p.shows("#faults ul", "2000")
	send(t, server, 201, `POST /__admin/faults {"id":"second","drop":true}`)
	p.shows("#faults ul", "second")
	if faults := server.Faults(); len(faults) != 2 || faults[0].Status != 0 {
		t.Errorf("got %+v, want one rule that only delays, and the second", faults)
	}
	p.pressTwice("#faults li:first-child button", "#faults li:last-child button")
	p.shows("#faults li:only-child", "second")
}

func TestADoublePressCompletesOneContainer(t *testing.T) {
	t.Parallel()
	server, url := startDocker(t)
	p := open(t, url+"/__admin/ui", url)
	p.shows("#records tbody", "worker\trunning")
	p.pressTwice("#records tr:nth-child(2) form button", "#records tr:nth-child(3) form button")
	p.shows("#records tbody", "worker\texited")
	send(t, server, 200, `POST /__admin/docker/containers/api/complete {"exitCode":0}`) // refused unless it still runs
}
