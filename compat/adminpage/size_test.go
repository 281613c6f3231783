//go:build engine

package adminpage_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

func TestOneOfManyContainersIsFoundWithItsRequests(t *testing.T) {
	t.Parallel()
	server, url := startDocker(t)
	for i := range 500 {
		send(t, server, 201, fmt.Sprintf(`POST /containers/create?name=job-%03d {"Image":"shop/api:2","Cmd":["run"]}`, i))
	}
	send(t, server, 204, "POST /containers/job-123/start")
	send(t, server, 404, "GET /containers/missing/json")
	p := open(t, url+"/__admin/ui", url)
	p.shows("#records tbody tr:first-child", "job-499")
	p.shows("#journal-range", "200 of 508 requests")
	p.click("#older-requests")
	p.shows("#journal-range", "400 of 508 requests")

	p.click(`[aria-label="Sort by name"]`)
	p.shows("#records tbody tr:first-child", "\tapi\t")
	p.press(kb.Enter)
	p.shows("#records tbody tr:first-child", "worker")

	p.use("Search", "JOB-123")
	p.shows("#collections", "docker-containers 1")
	p.shows("#records tbody tr:only-child", "job-123\trunning")
	p.shows("#journal-range", "2 requests about")
	p.shows("#journal tbody", "POST /containers/create")
	p.picture("search")

	p.press(strings.Repeat(kb.Backspace, len("JOB-123")))
	p.shows("#collections", "docker-containers 503")
	p.do(chromedp.Focus(chromedp.CSS("#filter")))
	p.press("post worker/start")
	p.shows("#journal-range", "1 request found")
	p.click("#journal .link")
	p.shows("#records tbody tr:only-child", "worker\trunning")
}

func TestImagesLogsAndFilesAreReadableAndCheapToPoll(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("long ", 1000) + "end"
	server := emulator.Start(t, emulator.Options{Images: map[string]emulator.Image{"shop/api:2": {Program: func(ctx context.Context, p *emulator.Process) int {
		fmt.Fprint(p.Stdout, long+"\nlistening\n")
		<-ctx.Done()
		return 0
	}}}})
	address, err := server.Listen("tcp", "")
	if err != nil {
		t.Fatal(err)
	}
	name := strings.Repeat("a-long-name-", 15)
	send(t, server, 201, `POST /containers/create?name=`+name+` {"Image":"shop/api:2","Cmd":["run"]}`)
	send(t, server, 204, "POST /containers/"+name+"/start")
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for path, content := range map[string]string{"big": strings.Repeat("x", 5<<20), "small": "port = 80"} {
		_ = w.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(content))})
		_, _ = w.Write([]byte(content))
	}
	_ = w.Close() // a Buffer never fails
	if reply := servicetest.Do(server, servicetest.Request{Method: "PUT", Path: "/containers/" + name + "/archive?path=/", Body: archive.String()}); reply.Status != http.StatusOK {
		t.Fatal(reply)
	}
	url := "http://" + address.String()
	p := open(t, url+"/__admin/ui", url)
	p.do(chromedp.EmulateViewport(1000, 800))
	p.shows("#records tbody", "a-long-name")
	if over := evaluate[float64](p, `document.querySelector("#records form button").getBoundingClientRect().right -
		document.querySelector("#records .scroll").getBoundingClientRect().right`); over > 0 {
		t.Errorf("Complete is %v pixels out of view", over)
	}

	tab := func(collection string) {
		p.shows("#collections", collection+" 1")
		p.use(collection+" 1", kb.Enter)
	}
	tab("docker-images")
	p.shows("#records tbody", "shop/api:2")
	tab("docker-logs")
	p.shows("#records tbody", "listening")
	p.click("#records .link")
	p.shows("#record", long)
	p.press(kb.Escape)
	tab("docker-files")
	p.shows("#records thead", "entries")
	p.click("#records .link")
	p.shows("#record", `"text": "port = 80"`)
	if size := evaluate[int](p, `Math.max(...performance.getEntriesByType("resource").map((e) => e.decodedBodySize))`); size > 1<<20 {
		t.Errorf("the page fetched a reply of %d bytes", size)
	}

	send(t, server, 204, "DELETE /containers/"+name+"?force=1")
	p.shows("#record", "no longer exists")
}
