package service_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

// socketPath is short, which t.TempDir's paths are not.
func (d driver) socketPath() string {
	dir, err := os.MkdirTemp("", "s")
	d.must(err)
	d.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func TestASocketServesAndGoesWithTheRuntime(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	path := d.socketPath()
	address, err := d.rt.Listen("unix", path)
	d.must(err)
	w := d.dial(address, "GET /notes HTTP/1.1\r\nHost: docker\r\n\r\n")
	d.contains(w.until("[]\n"), "200 OK")
	w.send(head("GET /notes"))
	w.until("[]\n")

	d.must(d.rt.Close())
	d.equal("what follows Close", w.rest(), "")
	_, err = os.Lstat(path)
	d.equal("the socket is gone", errors.Is(err, os.ErrNotExist), true)
	_, err = d.rt.Listen("unix", path)
	d.equal("a closed runtime refuses to listen", errors.Is(err, service.ErrEnded), true)
}

func TestASocketNeverReplacesOrRemovesAnotherFile(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	file, stale, usurped := d.socketPath(), d.socketPath(), d.socketPath()
	d.must(os.WriteFile(file, []byte("mine"), 0o600))
	old, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: stale})
	d.must(err)
	old.SetUnlinkOnClose(false)
	d.must(old.Close())
	for path, want := range map[string]string{file: "left alone", stale: "left alone", "relative": "absolute", file + strings.Repeat("x", 100): "103 bytes"} {
		_, err := d.rt.Listen("unix", path)
		d.contains(fmt.Sprint(err), want)
	}
	_, err = d.rt.Listen("unix", usurped)
	d.must(err)
	d.must(os.Rename(file, usurped))
	d.must(d.rt.Close())
	text, err := os.ReadFile(usurped)
	d.must(err)
	d.equal("the file", string(text), "mine")
}

func TestInputPastALimitIsRefusedBeforeAnyHandler(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{Limits: service.Limits{
		MaxBodyBytes: 16, MaxUploadBytes: 32, BodyTimeout: 300 * time.Millisecond, MaxHeaderBytes: 1024,
	}})
	address := d.listen()
	refusals := map[wire]string{}
	for request, want := range map[string]string{
		head("POST /notes", "Content-Length: 17", "Expect: 100-continue"):                              "413",
		head("PUT /files/a/content", "Content-Length: 33", "Expect: 100-continue"):                     "413",
		head("POST /notes", "Transfer-Encoding: chunked") + "11\r\n{\"text\":\"123456\"}\r\n0\r\n\r\n": "413",
		head("POST /notes", "Content-Length: 16") + `{"text":"a"}`:                                     "408",
		head("POST /notes", "Transfer-Encoding: chunked") + "zz\r\n":                                   "400",
		head("POST /__admin/none", "Content-Length: 16"):                                               "404",
		head("GET /notes", "X-Long: "+strings.Repeat("x", 6000)):                                       "431",
	} {
		refusals[d.dial(address, request)] = want
	}
	for w, want := range refusals {
		d.equal("the status", w.rest()[9:12], want)
	}
	d.equal("the notes", d.texts(), "")
	d.want(201, servicetest.Request{Method: "POST", Path: "/notes", Body: `{"text":"12345"}`})
	d.equal("an upload", d.want(200, servicetest.Request{Method: "PUT", Path: "/files/a/b/content", Body: strings.Repeat("x", 32)}).Body, `{"a/b":32}`+"\n")
}

func TestSilentConnectionsAreClosedButStreamsAreNot(t *testing.T) {
	t.Parallel()
	const limit = 200 * time.Millisecond
	impatient := drive(t, service.Options{Limits: service.Limits{HeaderTimeout: limit}})
	impatient.dial(impatient.listen(), "").rest()

	d := drive(t, service.Options{Limits: service.Limits{IdleTimeout: limit, BodyTimeout: limit}})
	address := d.listen()
	stream := d.dial(address, head("GET /changes", "Content-Length: 2")+"{}")
	stream.until("\r\n\r\n")
	d.contains(d.dial(address, head("GET /notes")).rest(), "200 OK")
	d.add("late")
	stream.until("late\n")
}

func TestAPipelinedRequestClosesTheConnectionAndIsNotServed(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	address := d.listen()
	extra := head("POST /notes", "Content-Length: 15") + create.Body
	for _, first := range []string{
		head("GET /notes"),
		head("GET /notes", "Content-Length: 2") + "{}",
		head("GET /notes", "Transfer-Encoding: chunked") + "2\r\n{}\r\n0\r\n\r\n",
		head("GET /changes"),
	} {
		d.equal("the replies", strings.Count(d.dial(address, first+extra).rest(), "HTTP/1.1"), 1)
	}
	d.equal("a held request's reply", d.dial(address, head("GET /notes", "X-Mockingbird-Delay: 1h")+extra).rest(), "")
	stream := d.dial(address, head("GET /changes"))
	stream.until("\r\n\r\n")
	stream.send(extra)
	d.equal("the rest of a stream", stream.rest(), "")
	d.equal("the notes", d.texts(), "")

	inTurn := d.dial(address, extra+"\r\n")
	for range 200 {
		d.contains(inTurn.until("\"\n"), "201 Created")
		inTurn.send(extra)
	}
}

func TestAConnectionOverTheLimitIsClosedUnanswered(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{Limits: service.Limits{MaxConnections: 1}})
	address := d.listen()
	first := d.dial(address, head("POST /echo"))
	first.until("\r\n\r\n")
	d.equal("the second connection", d.dial(address, "").rest(), "")
	d.must(first.conn.(*net.TCPConn).CloseWrite())
	first.rest()
	d.dial(address, head("GET /notes")).until("[]\n")
}

func TestTheDefaultLimitsFitManyParallelTestsAndALargeFile(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	address := d.listen()
	for range 64 * 3 {
		d.dial(address, head("GET /changes")).until("\r\n\r\n")
	}
	const size = 20 << 20
	d.dial(address, head("PUT /files/big/content", fmt.Sprint("Content-Length: ", size))+strings.Repeat("x", size)).until(fmt.Sprint(size, "}"))
}

func TestAnUpgradeKeepsEarlyBytesAndSurvivesAHalfClose(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	w := d.dial(d.listen(), head("POST /echo", "Connection: Upgrade", "Upgrade: tcp")+"early")
	w.until("101 UPGRADED\r\n\r\nearly")
	d.equal("the journal's status", d.rt.Requests(service.Filter{})[0].Status, 101)
	d.equal("checkpoints", len(d.rt.Timeline().Checkpoints), 1)
	d.must(w.conn.(*net.TCPConn).CloseWrite())
	d.equal("the rest", w.rest(), "bye")
	d.want(501, servicetest.Request{Method: "POST", Path: "/echo"})
}

func TestAResetOrACloseCutsStreamsAndUpgrades(t *testing.T) {
	t.Parallel()
	for _, end := range []func(*service.Runtime) error{(*service.Runtime).Reset, (*service.Runtime).Close} {
		d := drive(t, frozen)
		address := d.listen()
		stream, upgraded := d.dial(address, head("GET /changes")), d.dial(address, head("POST /echo"))
		stream.until("\r\n\r\n")
		upgraded.until("\r\n\r\n")
		d.must(end(d.rt))
		d.equal("the rest, which has no last chunk", stream.rest()+upgraded.rest(), "")
	}
}

func TestAResetFreesAHandlerWhoseClientHasStoppedReading(t *testing.T) {
	t.Parallel()
	def, returned := notesDefinition(), make(chan struct{})
	def.Routes = []service.Route{{ID: "Flood", Method: "GET", Path: "/flood", Handler: func(c *service.Call) (err error) {
		defer close(returned)
		for c.Flush(); err == nil; {
			_, err = c.Write(make([]byte, 1<<16))
		}
		return err
	}}}
	d := driveDefinition(t, def, frozen)
	d.dial(d.listen(), head("GET /flood")).until("200 OK")
	d.must(d.rt.Reset())
	<-returned
}

func TestDropsAndTruncationsCutTheConnection(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	address := d.listen()
	d.equal("an accepted drop", d.dial(address, head("POST /notes", "X-Mockingbird-Fault: effect=accepted_drop", "Content-Length: 15")+create.Body).rest(), "")
	d.equal("a drop", d.dial(address, head("GET /notes", "X-Mockingbird-Fault: drop")).rest(), "")
	headers, body, _ := strings.Cut(d.dial(address, head("GET /notes", "X-Mockingbird-Fault: truncate=4")).rest(), "\r\n\r\n")
	d.contains(headers, "Content-Length: 9")
	d.equal("the truncated body", body, `["mi`)
}

func TestAPageOnAnotherOriginIsRefused(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{AllowedHosts: []string{"notes.test"}})
	address := d.listen()
	status := func(line string, headers ...string) string {
		return d.dial(address, line+" HTTP/1.1\r\n"+strings.Join(headers, "\r\n")+"\r\n\r\n").until("\r\n")[9:12]
	}
	for _, line := range []string{"GET /notes", "POST /__admin/reset", "GET /__admin/state", "GET /__admin/ui"} {
		for _, headers := range [][]string{
			{"Host: localhost:1"}, {"Host: [::1]:1"}, {"Host: api.moby.localhost"}, {"Host: Notes.test:1"},
			{"Host: localhost:1", "Origin: http://localhost:1"}, {"Host: localhost", "Sec-Fetch-Site: same-origin"},
		} {
			d.equal(fmt.Sprint(line, headers), status(line, headers...), "200")
		}
		for _, headers := range [][]string{
			{"Host: localhost:1", "Origin: http://localhost:2"}, {"Host: localhost", "Origin: null"},
			{"Host: localhost", "Sec-Fetch-Site: same-site"}, {"Host: localhost", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe"},
			{"Host: rebound.test", "Origin: http://rebound.test"}, {"Host: localhost.rebound.test"},
		} {
			d.equal(fmt.Sprint(line, headers), status(line, headers...), "403")
		}
	}
	link := []string{"Host: localhost", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}
	d.equal("a link to the page", status("GET /__admin/ui?namespace=new", link...), "200")
	d.equal("a link to the API", status("GET /notes", link...), "403")
	d.equal("the namespaces", d.rt.Namespaces(), []string{"default"})
}
