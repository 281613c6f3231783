package emulator_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/moby/api/pkg/stdcopy"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// daemon is an emulator with a plain HTTP client, which checks every reply against the contract.
type daemon struct {
	*emulator.Server
	t      testing.TB
	client *http.Client
	header http.Header
}

func start(t testing.TB, o emulator.Options) *daemon {
	d := &daemon{Server: emulator.Start(t, o), t: t, header: http.Header{}}
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return d.dial() }}
	t.Cleanup(transport.CloseIdleConnections)
	d.client = &http.Client{Transport: transport}
	return d
}

// startWith serves an emulator whose image "app" runs program.
func startWith(t testing.TB, program emulator.Program) *daemon {
	return start(t, emulator.Options{Images: map[string]emulator.Image{"app": {Program: program}}})
}

func (d *daemon) dial() (net.Conn, error) {
	return net.Dial("unix", strings.TrimPrefix(d.Host, "unix://"))
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%.2000s", diff)
	}
}

// reply has the status 0 if the connection was cut.
type reply struct {
	status int
	header http.Header
	body   string
}

var versioned = regexp.MustCompile(`^/v[0-9.]+/`)

// request makes "METHOD /path" a request of API 1.52, unless it has a version of its own.
func (d *daemon) request(line, body string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	if !versioned.MatchString(path) && !strings.HasPrefix(path, "/_") {
		path = "/v1.52" + path
	}
	r, err := http.NewRequest(method, "http://docker"+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	if r.Header = d.header.Clone(); body != "" && r.Header.Get("Content-Type") == "" {
		r.Header.Set("Content-Type", "application/json")
	}
	return r
}

// open returns once the headers have come, and leaves the body to the caller.
func (d *daemon) open(line string) io.ReadCloser {
	d.t.Helper()
	response, err := d.client.Do(d.request(line, ""))
	expect.NoError(d.t, err)
	d.t.Cleanup(func() { response.Body.Close() })
	equal(d.t, response.StatusCode, http.StatusOK)
	return response.Body
}

func (d *daemon) send(line, body string) reply {
	d.t.Helper()
	request := d.request(line, body)
	response, err := d.client.Do(request)
	if err != nil {
		return reply{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}
	}
	r := reply{response.StatusCode, response.Header, string(text)}
	if err := conforms(operationOf(request), r.status, r.header.Get("Content-Type"), r.body); err != nil {
		d.t.Errorf("%s: %v", line, err)
	}
	return r
}

func operationOf(r *http.Request) (found string) {
	operations, _ := contract() // conforms reports the error
	path, best := versioned.ReplaceAllString(r.URL.Path, "/"), -1
	for id, op := range operations {
		head, rest, hasParameter := strings.Cut(op.path, "{")
		_, tail, _ := strings.Cut(rest, "}")
		matches := op.path == path || hasParameter && strings.HasPrefix(path, head) && strings.HasSuffix(path[len(head):], tail)
		if op.method == r.Method && matches && len(head+tail) > best {
			found, best = id, len(head+tail)
		}
	}
	return found
}

func (d *daemon) must(line, body string) reply {
	d.t.Helper()
	r := d.send(line, body)
	if r.status < 200 || r.status > 299 {
		d.t.Fatalf("%s: %d %s", line, r.status, r.body)
	}
	return r
}

// later sends a request that may be held.
func (d *daemon) later(line string) <-chan reply {
	answer := make(chan reply, 1)
	go func() { answer <- d.send(line, "") }()
	return answer
}

// create makes a container of the image "app", with these further JSON members.
func (d *daemon) create(name, members string) {
	d.t.Helper()
	d.must("POST /containers/create?name="+name, `{"Image":"app"`+strings.TrimSuffix(","+members, ",")+`}`)
}

func (d *daemon) run(name, members string) {
	d.t.Helper()
	d.create(name, members)
	d.must("POST /containers/"+name+"/start", "")
}

func (d *daemon) inspect(name, path string) string {
	d.t.Helper()
	return d.must("GET /containers/"+name+"/json", "").text(path)
}

// outcome waits for a container to exit, and returns its code and output.
func (d *daemon) outcome(name string) string {
	d.t.Helper()
	code := d.must("POST /containers/"+name+"/wait", "").text("StatusCode")
	stdout, stderr := d.must("GET /containers/"+name+"/logs?stdout=1&stderr=1", "").frames(d.t)
	return code + " " + stdout + stderr
}

// exec returns the exit code and the output of a command.
func (d *daemon) exec(name string, command ...string) string {
	d.t.Helper()
	words, _ := json.Marshal(command)
	id := d.must("POST /containers/"+name+"/exec", `{"AttachStdout":true,"AttachStderr":true,"Cmd":`+string(words)+`}`).text("Id")
	stdout, stderr := d.must("POST /exec/"+id+"/start", "{}").frames(d.t)
	return d.must("GET /exec/"+id+"/json", "").text("ExitCode") + " " + stdout + stderr
}

// stream is an upgraded connection.
type stream struct {
	*net.UnixConn
	output *bufio.Reader
}

// upgrade sends early in the same write as the request.
func (d *daemon) upgrade(line, body, early string) (stream, *http.Response) {
	d.t.Helper()
	conn, err := d.dial()
	expect.NoError(d.t, err)
	d.t.Cleanup(func() { conn.Close() })
	expect.NoError(d.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	request := d.request(line, body)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "tcp")
	var wire strings.Builder
	expect.NoError(d.t, request.Write(&wire))
	_, err = io.WriteString(conn, wire.String()+early)
	expect.NoError(d.t, err)
	s := stream{conn.(*net.UnixConn), bufio.NewReader(conn)}
	response, err := http.ReadResponse(s.output, request)
	expect.NoError(d.t, err)
	expect.NoError(d.t, conforms(operationOf(request), response.StatusCode, "", ""))
	return s, response
}

func (s stream) rest(t testing.TB) string {
	t.Helper()
	data, err := io.ReadAll(s.output)
	expect.NoError(t, err)
	return string(data)
}

func (r reply) frames(t testing.TB) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	_, err := stdcopy.StdCopy(&out, &errs, strings.NewReader(r.body))
	expect.NoError(t, err)
	return out.String(), errs.String()
}

func (r reply) message() string {
	if text, ok := r.field("message").(string); ok {
		return text
	}
	return r.body
}

// field follows a dotted path, in which "*" maps over a list. A missing key is nil.
func (r reply) field(path string) any { return servicetest.Reply{Body: r.body}.Field(path) }

func (r reply) text(path string) string { return fmt.Sprint(r.field(path)) }
