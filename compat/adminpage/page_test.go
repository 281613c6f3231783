//go:build engine

package adminpage_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/fly"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

var frozen = service.Options{Controls: service.Controls{Clock: &service.ClockChange{
	Set: time.Date(2030, time.January, 1, 9, 30, 0, 0, time.UTC), Freeze: new(true),
}}}

// send sends "METHOD /path body", as an application or a test's setup would.
func send(t *testing.T, h http.Handler, status int, line string, header ...string) servicetest.Reply {
	t.Helper()
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	reply := servicetest.Do(h, servicetest.Request{Method: method, Path: path, Body: body}.With(header...))
	if reply.Status != status {
		t.Errorf("%s: got %v, want status %d", line, reply, status)
	}
	return reply
}

func startFly(t *testing.T, o service.Options) *fly.Server {
	server := fly.Start(t, fly.Options{Service: o})
	send(t, server, 201, `POST /v1/apps {"app_name":"shop","org_slug":"acme"}`)
	return server
}

func createMachine(name string) string {
	return fmt.Sprintf(`POST /v1/apps/shop/machines {"name":%q,"config":{"image":"nginx:1.27"}}`, name)
}

// startDocker returns an emulator with a few containers, and its URL.
func startDocker(t *testing.T) (*emulator.Server, string) {
	server := emulator.Start(t, emulator.Options{Service: frozen})
	address, err := server.Listen("tcp", "")
	if err != nil {
		t.Fatal(err)
	}
	send(t, server, 201, fmt.Sprintf(`POST /__admin/docker/seed {"images":[{"id":"sha256:%s","tags":["shop/worker:2","shop/api:2"]}]}`, strings.Repeat("a", 64)))
	for _, container := range [][2]string{{"api", "shop/api:2"}, {"worker", "shop/worker:2"}, {"migrate", "shop/api:2"}} {
		send(t, server, 201, fmt.Sprintf(`POST /containers/create?name=%s {"Image":%q,"Cmd":["run"]}`, container[0], container[1]))
		send(t, server, 204, "POST /containers/"+container[0]+"/start")
		send(t, server, 200, `POST /__admin/clock {"advance":"1.2s"}`)
	}
	send(t, server, 200, `POST /__admin/docker/containers/migrate/complete {"exitCode":0}`)
	return server, "http://" + address.String()
}

func TestTheKeyboardAloneDrivesEveryControlBehindAKeyAndAMovedPrefix(t *testing.T) {
	t.Parallel()
	options := frozen
	options.AdminKey, options.AdminPrefix = "open sesame", "/_control/emulator"
	server := startFly(t, options)
	p := open(t, server.URL+"/_control/emulator/ui", server.URL)

	p.shows("#unlock", "admin key")
	p.picture("locked")
	p.press("wrong" + kb.Enter)
	p.shows("#problem", "not the admin key")
	p.press("open sesame" + kb.Enter)
	p.shows("#records", "This collection has no records")

	// Records and the journal follow the application by themselves.
	send(t, server, 200, createMachine("web"))
	p.shows("#records tbody", "web\tcreating")
	p.shows("#journal", "200\tPOST /v1/apps/shop/machines\tMachines_create")

	p.use("By", "soon"+kb.Enter)
	p.shows("#problem", `invalid duration "soon"`)
	p.press(strings.Repeat(kb.Backspace, 4) + "90s" + kb.Enter)
	p.shows("#now", "2030-01-01 09:31:30.000")
	p.shows("#records tbody", "web\tstarted")

	p.choose("Preset", "rate_limited")
	p.use("Add preset", kb.Enter)
	p.shows("#faults ul", "status 429")
	send(t, server, 429, "GET /v1/apps")
	p.use("A rule of your own", kb.Enter)
	p.choose("Operation", "Apps_show")
	p.use("Status", "418"+kb.Enter)
	p.shows("#faults ul", "operationId Apps_show, status 418")
	p.use("Remove rate_limited", kb.Enter)
	p.shows("#notice", "rate_limited is removed")
	send(t, server, 418, "GET /v1/apps/shop")
	p.use("Clear faults", " ")
	p.shows("#faults", "No fault is set")
	send(t, server, 200, "GET /v1/apps/shop")

	// The checkout applies to the new branch, and leaves main alone.
	p.use("New branch", "what-if"+kb.Enter)
	p.until("the branch", "what-if", func() string { return evaluate[string](p, `document.querySelector("#branch").value`) })
	p.use("Check out cp_00000002", kb.Enter)
	p.shows("#checkout", "Put what-if back")
	p.use("Go back to it", kb.Enter)
	p.shows("#records", "This collection has no records")
	p.shows("#now", "09:30:00.000")
	p.choose("Branch", "main")
	p.shows("#records tbody", "web\tstarted")

	p.use("fly-apps 1", kb.Enter)
	p.shows("#records tbody", "acme")
	p.use("shop", kb.Enter)
	p.shows("dialog", `"org_slug": "acme"`)
	p.press(kb.Escape)
	p.until("the focus", "shop", p.focused)

	p.do(chromedp.Reload())
	p.shows("#records tbody", "web")
	p.must(server.Close())
	p.shows("#offline", "does not answer")
}

func TestAPendingContainerIsCompletedFromThePage(t *testing.T) {
	t.Parallel()
	server, url := startDocker(t)
	var worker struct{ ID string }
	if err := send(t, server, 200, "GET /containers/worker/json").Decode(&worker); err != nil {
		t.Fatal(err)
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if response, err := http.Post(url+"/containers/worker/stop", "", nil); err != nil || response.StatusCode != http.StatusNoContent {
			t.Errorf("the stop got %v and %v, want 204", response, err)
		}
	}()
	p := open(t, url+"/__admin/ui/", url)
	p.until("the pending replies", "1", func() string { return fmt.Sprint(server.Waits()) })
	p.shows("#records tbody", "worker\trunning")
	p.tabTo(worker.ID[:12])
	p.press(kb.Tab + "7")

	// A refresh that changes the row keeps what was typed, and the focus.
	send(t, server, 200, `PATCH /__admin/state/docker-containers/`+worker.ID+` {"value":{"name":"renamed"}}`)
	p.shows("#records tbody", "renamed\trunning")
	p.press(kb.Enter)
	<-stopped
	p.shows("#records tbody", "renamed\texited")
	if got := send(t, server, 200, "POST /containers/renamed/wait").Body; !strings.Contains(got, `"StatusCode":7`) {
		t.Errorf("the wait got %s, want the exit code 7", got)
	}
	if n := evaluate[int](p, `document.querySelectorAll("#records form").length`); n != 1 {
		t.Errorf("%d containers can be completed, want only the one that still runs", n)
	}
}

func TestNamesAndLabelsStayText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)>"'&amp;<b>`
	server := startFly(t, frozen)
	send(t, server, 200, fmt.Sprintf(`POST /v1/apps/shop/machines {"name":%q,"config":{"image":"x","metadata":{%[1]q:%[1]q}}}`, markup))
	send(t, server, 404, "GET /%3Cb%3Ebold")
	send(t, server, 201, fmt.Sprintf(`POST /__admin/faults {"id":%q,"path":%[1]q,"drop":true}`, markup))
	p := open(t, server.URL+"/__admin/ui", server.URL)
	p.shows("#records tbody", markup)
	p.shows("#journal", "/<b>bold")
	p.shows("#faults ul", markup)
	p.click("#faults li button")
	p.shows("#notice", markup+" is removed")
	p.click("#records .link")
	p.shows("dialog", `<img src=x onerror=alert(1)>\"'&amp;<b>`)
	if n := evaluate[int](p, `document.querySelectorAll("img, b").length`); n != 0 {
		t.Errorf("the page has %d elements that came from names", n)
	}
}

func TestLongCollectionsArePagedInTheChosenNamespace(t *testing.T) {
	t.Parallel()
	server := startFly(t, frozen)
	send(t, server, 201, `POST /v1/apps {"app_name":"shop","org_slug":"acme"}`, "x-mockingbird-namespace", "busy")
	for i := range 60 {
		send(t, server, 200, createMachine(fmt.Sprint("web-", i)), "x-mockingbird-namespace", "busy")
	}
	p := open(t, server.URL+"/__admin/ui", server.URL)
	p.shows("#records", "This collection has no records")
	p.choose("Namespace", "busy")
	p.shows("#range", "1–50 of 60")
	p.click("#next")
	p.shows("#records tbody", "web-0\t")
	p.picture("fly")
	p.click("#older")
	p.shows("#timeline", "cp_00000001")
}

// lowestContrast is the lowest WCAG ratio of any visible text to what is behind it.
const lowestContrast = `{
	const luminance = (color) => color.match(/[\d.]+/g).slice(0, 3).map((c) => c / 255)
		.map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
		.reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0) + 0.05;
	const behind = (e) => { const c = getComputedStyle(e).backgroundColor; return c === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : c };
	Math.min(...[...document.body.querySelectorAll("*")]
		.filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()))
		.map((e) => luminance(getComputedStyle(e).color) / luminance(behind(e))).map((r) => Math.max(r, 1 / r)));
}`

func TestThePageIsLegibleInLightAndDarkAndOnAPhone(t *testing.T) {
	t.Parallel()
	server, url := startDocker(t)
	send(t, server, 404, "GET /containers/cache/json")
	send(t, server, 201, `POST /__admin/faults {"preset":"docker_create_accepted_drop"}`)
	send(t, server, 0, `POST /containers/create?name=reports {"Image":"shop/worker:2","Cmd":["run"]}`)
	send(t, server, 201, `POST /__admin/branches/retry {"at":"cp_00000007"}`)
	send(t, server, 200, "GET /containers/json")
	p := open(t, url+"/__admin/ui", url)
	p.shows("#journal", "dropped")
	for scheme, dark := range map[string]bool{"light": false, "dark": true} {
		p.scheme(scheme)
		if red := evaluate[int](p, `Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0])`); red < 128 != dark {
			t.Errorf("the %s page's background has a red of %d", scheme, red)
		}
		if ratio := evaluate[float64](p, lowestContrast); ratio < 4.5 {
			t.Errorf("the %s page has text at a contrast of %.1f, want at least 4.5", scheme, ratio)
		}
		p.picture(scheme)
	}
	p.do(chromedp.EmulateViewport(380, 800))
	if over := evaluate[int](p, `document.documentElement.scrollWidth - innerWidth`); over > 0 {
		t.Errorf("the page is %d pixels wider than a phone", over)
	}
	p.picture("phone")
}

func TestAPageOnAnotherOriginCannotDriveTheEmulator(t *testing.T) {
	t.Parallel()
	server := startFly(t, frozen)
	// The front shows which requests arrived, so that a block by the browser
	// cannot pass for one by the emulator.
	statuses := make(chan string, 100)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/own-page" || r.URL.Path == "/favicon.ico" {
			fmt.Fprint(w, "<!doctype html><body>")
			return
		}
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		statuses <- fmt.Sprint(reply.Code, " ", r.Method, " ", r.URL.Path)
		w.WriteHeader(reply.Code)
	}))
	defer front.Close()
	other := httptest.NewServer(front.Config.Handler)
	defer other.Close()
	rebound := strings.Replace(front.URL, "127.0.0.1", reboundName, 1)
	before := fmt.Sprint(server.Timeline(), server.Namespaces(), server.Requests(service.Filter{}))

	for page, target := range map[string]string{other.URL: front.URL, rebound: rebound} {
		p := open(t, page+"/own-page", page, target)
		evaluate[bool](p, fmt.Sprintf(`(async (target) => {
			await fetch(target + "/__admin/reset", { method: "POST", mode: "no-cors" });
			await fetch(target + "/v1/apps", { method: "POST", mode: "no-cors", body: '{"app_name":"theirs","org_slug":"o"}' });
			await fetch(target + "/__admin/ns/theirs/v1/apps", { mode: "no-cors" });
			await fetch(target + "/v1/apps/shop", { method: "DELETE" }).catch(() => {});
			document.body.innerHTML = '<iframe name="frame"></iframe><form method="post" target="frame"></form>';
			const loaded = () => new Promise((resolve) => (document.querySelector("iframe").onload = resolve));
			Object.assign(document.forms[0], { action: target + "/__admin/checkpoints" }).submit();
			await loaded();
			document.querySelector("iframe").src = target + "/__admin/ui";
			await loaded();
			return true;
		})(%q)`, target))
		for range 6 {
			select {
			case got := <-statuses:
				if !strings.HasPrefix(got, "403 ") {
					t.Errorf("from %s: got %s, want 403", page, got)
				}
			case <-p.ctx.Done():
				t.Fatalf("from %s: a request never arrived", page)
			}
		}
	}
	if after := fmt.Sprint(server.Timeline(), server.Namespaces(), server.Requests(service.Filter{})); after != before {
		t.Errorf("the emulator went from %s to %s", before, after)
	}
}
