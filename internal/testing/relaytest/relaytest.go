// Package relaytest is a proxy between this project's tests and an engine, so that they
// can tamper with its calls.
package relaytest

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Tamper handles one call. Calling engine passes the call on.
type Tamper func(w http.ResponseWriter, r *http.Request, engine http.Handler)

// Start relays to what dial reaches, through tamper, and returns the DOCKER_HOST
// value of its Unix socket.
func Start(t testing.TB, dial func(context.Context) (net.Conn, error), tamper Tamper) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "relay") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener, err := net.Listen("unix", filepath.Join(dir, "engine.sock"))
	if err != nil {
		t.Fatal(err)
	}
	quiet := log.New(io.Discard, "", 0)
	engine := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dial(ctx)
		}},
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	server := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { tamper(w, r, engine) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "unix://" + listener.Addr().String()
}

// ForgetNotes takes the notes of what was made through the relay at host out of the run's
// record, and returns their number. The reaper cannot reach a relay whose test has ended.
func ForgetNotes(t testing.TB, host string) (forgotten int) {
	t.Helper()
	current, err := run.Current()
	if err != nil {
		t.Fatal(err)
	}
	notes, err := current.Notes()
	for _, note := range notes {
		if note.Endpoint.Host == host {
			err = errors.Join(err, note.Forget())
			forgotten++
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return forgotten
}

// LoseReply has the engine act on the call, and then drops the connection.
func LoseReply(r *http.Request, engine http.Handler) {
	engine.ServeHTTP(lostReply{}, r)
	panic(http.ErrAbortHandler)
}

// lostReply aborts the call at the first byte of its reply, so that a stream is cut too.
type lostReply struct{}

func (lostReply) Header() http.Header       { return http.Header{} }
func (lostReply) WriteHeader(int)           { panic(http.ErrAbortHandler) }
func (lostReply) Write([]byte) (int, error) { panic(http.ErrAbortHandler) }
