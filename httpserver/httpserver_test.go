package httpserver_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zukhruf-testing/zukhruf/httpserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

type starter func(testing.TB, http.Handler) *httpserver.Handle

func bothForms(t *testing.T, test func(*testing.T, starter)) {
	t.Parallel()
	for name, start := range map[string]starter{"plain": httpserver.Start, "TLS": httpserver.StartTLS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start)
		})
	}
}

var protocol = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })

func get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestStartAnswersAnyClientOnLoopback(t *testing.T) {
	t.Parallel()
	s := httpserver.Start(t, protocol)
	if got, err := get(http.DefaultClient, s.Origin); got != "HTTP/1.1" || !strings.HasPrefix(s.Origin, "http://127.0.0.1:") {
		t.Errorf("%s answered %q, %v", s.Origin, got, err)
	}
}

func TestStartTLSSpeaksBothVersions(t *testing.T) {
	t.Parallel()
	s := httpserver.StartTLS(t, protocol)
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate)
	older := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, NextProtos: []string{"http/1.1"}}}}
	for want, client := range map[string]*http.Client{"HTTP/2.0": s.Client, "HTTP/1.1": older} {
		if got, err := get(client, s.Origin); got != want {
			t.Errorf("got %q, %v, want %s", got, err, want)
		}
	}
}

func TestCleanupIsRepeatableAndLeavesOtherServersAlone(t *testing.T) {
	bothForms(t, func(t *testing.T, start starter) {
		gone, other := start(t, protocol), start(t, protocol)
		expect.NoError(t, gone.Cleanup(t.Context()))
		expect.NoError(t, gone.Cleanup(t.Context()))
		_, err := get(other.Client, other.Origin)
		expect.NoError(t, err)
	})
}

func TestTheTestsEndCutsAnUnfinishedResponseAndWaitsForItsHandler(t *testing.T) {
	bothForms(t, func(t *testing.T, start starter) {
		var response *http.Response
		var returned atomic.Bool
		t.Run("owner", func(t *testing.T) {
			s := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				defer returned.Store(true)
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}))
			var err error
			response, err = s.Client.Get(s.Origin)
			expect.NoError(t, err)
		})
		defer response.Body.Close()
		if !returned.Load() {
			t.Error("the handler is still running")
		}
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Error("the response looks complete")
		}
	})
}

func TestCleanupClosesHijackedConnections(t *testing.T) {
	for name, after := range map[string]func(net.Conn){
		"held by the handler": func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
		"handed on":           func(net.Conn) {},
	} {
		t.Run(name, func(t *testing.T) {
			bothForms(t, func(t *testing.T, start starter) {
				hijacked := make(chan net.Conn, 1)
				s := start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					conn, _, _ := w.(http.Hijacker).Hijack()
					hijacked <- conn
					after(conn)
				}))
				_, addr, _ := strings.Cut(s.Origin, "://")
				conn, err := net.Dial("tcp", addr)
				expect.NoError(t, err)
				defer conn.Close()
				if s.Certificate != nil {
					roots := x509.NewCertPool()
					roots.AddCert(s.Certificate)
					conn = tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
				}
				fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
				theirs := <-hijacked

				expect.NoError(t, s.Cleanup(t.Context()))
				if _, err := theirs.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
					t.Errorf("writing after cleanup gave %v", err)
				}
				if _, err := conn.Read(make([]byte, 1)); err == nil {
					t.Error("the client can still read")
				}
			})
		})
	}
}

func TestCleanupNamesAStuckHandlerAndSucceedsOnceItReturns(t *testing.T) {
	bothForms(t, func(t *testing.T, start starter) {
		release := make(chan struct{})
		s := start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			<-release
		}))
		response, err := s.Client.Get(s.Origin + "/report?year=3")
		expect.NoError(t, err)
		defer response.Body.Close()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := s.Cleanup(ended); err == nil || !strings.Contains(err.Error(), "GET /report?year=3") {
			t.Errorf("got %v", err)
		}
		close(release)
		expect.NoError(t, s.Cleanup(t.Context()))
	})
}

func TestAPanicFailsTheTestAndSendsNoResponse(t *testing.T) {
	bothForms(t, func(t *testing.T, start starter) {
		spytest.Fails(t, func(spy testing.TB) {
			s := start(spy, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, "half an answer")
				panic("no such order")
			}))
			if body, err := get(s.Client, s.Origin+"/orders/7"); err == nil {
				t.Errorf("got the response %q", body)
			}
		}, "GET /orders/7 panicked: no such order", "httpserver_test.go")
	})
}

func TestAbortingAResponseIsNoFailure(t *testing.T) {
	bothForms(t, func(t *testing.T, start starter) {
		s := start(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		if _, err := get(s.Client, s.Origin); err == nil {
			t.Error("got a response")
		}
	})
}

// Not parallel: another test's server could take the freed port.
func TestThePortIsClosedWhenTheTestEnds(t *testing.T) {
	var origin string
	t.Run("owner", func(t *testing.T) { origin = httpserver.Start(t, protocol).Origin })
	if conn, err := net.Dial("tcp", strings.TrimPrefix(origin, "http://")); err == nil {
		conn.Close()
		t.Error("the port still accepts")
	}
}

func TestANilHandlerIsRefused(t *testing.T) {
	t.Parallel()
	spytest.Fails(t, func(t testing.TB) { httpserver.Start(t, nil) }, "the handler is nil")
}
