package service_test

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

// driver is a test and its notes service.
type driver struct {
	*testing.T
	rt *service.Runtime
}

func drive(t *testing.T, o service.Options) driver {
	t.Helper()
	return driveDefinition(t, notesDefinition(), o)
}

func driveDefinition(t *testing.T, def service.Definition, o service.Options) driver {
	t.Helper()
	rt, err := service.New(def, o)
	d := driver{t, rt}
	d.must(err)
	t.Cleanup(func() { d.must(rt.Close()) })
	return d
}

func (d driver) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d driver) equal(what string, got, want any) {
	d.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		d.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (d driver) contains(text, want string) {
	d.Helper()
	if !strings.Contains(text, want) {
		d.Fatalf("got %q, want it to contain %q", text, want)
	}
}

func (d driver) do(request servicetest.Request) servicetest.Reply {
	return servicetest.Do(d.rt, request)
}

func (d driver) want(status int, request servicetest.Request) servicetest.Reply {
	d.Helper()
	reply := d.do(request)
	if reply.Status != status {
		d.Fatalf("%v with %v: got %v, want status %d", request, request.Header, reply, status)
	}
	return reply
}

// admin sends "METHOD /path body" to an admin route, and returns the reply's body.
func (d driver) admin(status int, line string) string {
	d.Helper()
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	return strings.TrimSpace(d.want(status, servicetest.Request{Method: method, Path: "/__admin" + path, Body: body}).Body)
}

// texts lists the notes, as a request with these headers sees them.
func (d driver) texts(header ...string) string {
	d.Helper()
	var texts []string
	d.must(d.want(200, list.With(header...)).Decode(&texts))
	return strings.Join(texts, " ")
}

// add creates a note, and returns its checkpoint.
func (d driver) add(text string, header ...string) string {
	d.Helper()
	request := servicetest.Request{Method: "POST", Path: "/notes", Body: `{"text":"` + text + `"}`}
	return d.want(201, request.With(header...)).Header.Get("x-mockingbird-checkpoint")
}

func (d driver) statuses(n int, request servicetest.Request) (all []int) {
	for range n {
		all = append(all, d.do(request).Status)
	}
	return all
}

func (d driver) update(fn func(*service.Tx)) {
	d.Helper()
	d.must(d.rt.Instance().Update(func(tx *service.Tx) error { fn(tx); return nil }))
}

func (d driver) listen() net.Addr {
	d.Helper()
	address, err := d.rt.Listen("tcp", "")
	d.must(err)
	return address
}

// wire is a raw connection.
type wire struct {
	driver
	conn net.Conn
	*bufio.Reader
}

func (d driver) dial(address net.Addr, text string) wire {
	d.Helper()
	conn, err := net.Dial(address.Network(), address.String())
	d.must(err)
	d.Cleanup(func() { conn.Close() })
	d.must(conn.SetDeadline(time.Now().Add(20 * time.Second)))
	w := wire{d, conn, bufio.NewReader(conn)}
	w.send(text)
	return w
}

func head(line string, headers ...string) string {
	return line + " HTTP/1.1\r\n" + strings.Join(append(headers, "Host: localhost"), "\r\n") + "\r\n\r\n"
}

func (w wire) send(text string) {
	w.Helper()
	_, err := io.WriteString(w.conn, text)
	w.must(err)
}

// until reads up to and including want.
func (w wire) until(want string) (text string) {
	w.Helper()
	for !strings.HasSuffix(text, want) {
		b, err := w.ReadByte()
		if err != nil {
			w.Fatalf("got %q and then %v, want %q", text, err, want)
		}
		text += string(b)
	}
	return text
}

// rest reads until the emulator closes the connection.
func (w wire) rest() string {
	w.Helper()
	text, err := io.ReadAll(w)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // a read's error is not wrapped
		w.Fatalf("the connection is still open after %q", text)
	}
	return string(text)
}
