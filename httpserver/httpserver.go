// Package httpserver serves a handler on loopback for the length of a test.
//
// It is built on [net/http/httptest], and differs in how things end. Cleanup
// cuts unfinished responses and hijacked connections instead of waiting for
// them, and names any handler that will not return. A handler's panic fails the
// test instead of being logged.
package httpserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// stopTimeout is how long the test's cleanup waits for handlers whose contexts it
// has cancelled.
const stopTimeout = 10 * time.Second

// Handle is a running server.
type Handle struct {
	// Origin is the scheme, address and port, such as "http://127.0.0.1:49152".
	Origin string
	// Server is already serving: call its methods, and leave its fields alone.
	Server *http.Server
	// Client trusts the server, and shares no connection with another test.
	Client *http.Client
	// Certificate is for other clients to trust. It is nil without TLS.
	Certificate *x509.Certificate

	listener  net.Listener
	transport *http.Transport // the client's own, even after a test has wrapped it
	cancel    context.CancelFunc
	activity  *activity
}

// Start serves handler over HTTP/1.1 on a free port of 127.0.0.1, until the
// test ends. If the handler panics, the test fails with its stack and the
// client gets no response; [http.ErrAbortHandler] only aborts the response.
func Start(t testing.TB, handler http.Handler) *Handle {
	t.Helper()
	return start(t, handler, (*httptest.Server).Start)
}

// StartTLS is [Start] with TLS. Its client speaks HTTP/2, and other clients may
// speak HTTP/1.1.
func StartTLS(t testing.TB, handler http.Handler) *Handle {
	t.Helper()
	return start(t, handler, func(s *httptest.Server) {
		s.EnableHTTP2 = true
		s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		s.StartTLS()
	})
}

func start(t testing.TB, handler http.Handler, serve func(*httptest.Server)) *Handle {
	t.Helper()
	listener, err := listen(handler)
	if err != nil {
		t.Fatal(err)
	}
	base, cancel := context.WithCancel(context.Background())
	report := &reporter{t: t}
	h := &Handle{listener: listener, cancel: cancel, activity: newActivity()}
	h.Server = &http.Server{
		Handler:     h.activity.track(catchPanics(handler, report.fail)),
		ConnState:   h.activity.connState,
		BaseContext: func(net.Listener) context.Context { return base },
		ErrorLog:    log.New(report, "", 0),
	}
	// httptest's Close is never called. It waits without limit, and it closes the
	// idle connections of http.DefaultTransport, which parallel tests may be about
	// to use.
	server := &httptest.Server{Listener: listener, Config: h.Server}
	serve(server)
	h.Origin, h.Client, h.Certificate = server.URL, server.Client(), server.Certificate()
	h.transport = h.Client.Transport.(*http.Transport)

	acquire.CleanupWithin(t, "the HTTP server at "+h.Origin, stopTimeout, func(ctx context.Context) error {
		defer report.detach()
		report.mute()
		return h.Cleanup(ctx)
	})
	return h
}

func listen(handler http.Handler) (net.Listener, error) {
	if handler == nil {
		return nil, errors.New("httpserver: the handler is nil")
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("httpserver: %w", err)
	}
	return listener, nil
}

// Cleanup stops listening, closes every connection, cancels the requests'
// contexts and waits for their handlers. If ctx ends first, the error names the
// requests that are still being handled.
func (h *Handle) Cleanup(ctx context.Context) error {
	// Close the connections before cancelling the contexts. Otherwise a handler
	// could return on cancellation, and its client would take the unfinished
	// response for a complete one.
	h.activity.closeConnections()
	// These fail only if the listener is closed already.
	_ = h.Server.Close()
	_ = h.listener.Close()
	h.cancel()
	h.transport.CloseIdleConnections()
	return h.activity.wait(ctx)
}
