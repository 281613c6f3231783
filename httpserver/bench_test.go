package httpserver_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/httpserver"
)

// scope is one test's lifetime, without the cost of a subtest.
type scope struct {
	testing.TB
	cleanup func()
}

func (s *scope) Cleanup(f func()) { s.cleanup = f }

// BenchmarkAgainstHTTPTest alternates whole tests (start, requests, cleanup)
// between the two, and reports our cost as a multiple of httptest's.
func BenchmarkAgainstHTTPTest(b *testing.B) {
	startTLS := func(h http.Handler) *httptest.Server {
		s := httptest.NewUnstartedServer(h)
		s.EnableHTTP2 = true
		s.StartTLS()
		return s
	}
	for _, c := range []struct {
		name     string
		ours     starter
		theirs   func(http.Handler) *httptest.Server
		requests int
	}{
		{"plain/1 request", httpserver.Start, httptest.NewServer, 1},
		{"plain/100 requests", httpserver.Start, httptest.NewServer, 100},
		{"TLS/1 request", httpserver.StartTLS, startTLS, 1},
		{"TLS/100 requests", httpserver.StartTLS, startTLS, 100},
	} {
		b.Run(c.name, func(b *testing.B) {
			use := func(client *http.Client, origin string) {
				for range c.requests {
					if _, err := get(client, origin); err != nil {
						b.Fatal(err)
					}
				}
			}
			var ours, theirs time.Duration
			for b.Loop() {
				start := time.Now()
				test := &scope{TB: b}
				s := c.ours(test, protocol)
				use(s.Client, s.Origin)
				test.cleanup()
				ours += time.Since(start)

				start = time.Now()
				peer := c.theirs(protocol)
				use(peer.Client(), peer.URL)
				peer.Close()
				theirs += time.Since(start)
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours)/float64(theirs), "x-httptest")
		})
	}
}
