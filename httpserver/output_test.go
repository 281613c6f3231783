package httpserver_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/httpserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

var broken = http.HandlerFunc(findOrder)

func findOrder(http.ResponseWriter, *http.Request) { panic("no such order") }

func TestGoTestShowsAHandlersPanicWithItsStack(t *testing.T) {
	t.Parallel()
	childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		s := httpserver.Start(t, broken)
		_, _ = get(s.Client, s.Origin+"/orders/7")
	}), "--- FAIL: "+t.Name(), "the handler of GET /orders/7 panicked: no such order", "httpserver_test.findOrder(")
}

func TestAStuckHandlerIsNamedBeforeGoTestTimesOut(t *testing.T) {
	t.Parallel()
	output := childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		s := httpserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			select {}
		}))
		response, err := s.Client.Get(s.Origin + "/export")
		expect.NoError(t, err)
		response.Body.Close()
	}, "-test.timeout=1s"), "cleaning up the HTTP server at http://127.0.0.1:", "handlers are still running", "GET /export")
	if strings.Contains(output, "test timed out") {
		t.Error(output)
	}
}

func TestABackgroundHandlersPanicEndsTheProcess(t *testing.T) {
	t.Parallel()
	childtest.Fails(t, childtest.Command(t, func(*testing.T) {
		_, _ = get(http.DefaultClient, httpserver.Background(broken)+"/keys")
	}), "panic: httpserver.Background: the handler of GET /keys panicked: no such order", "httpserver_test.findOrder(")
}

func TestAFailedHandshakePrintsNothingInAPassingTest(t *testing.T) {
	t.Parallel()
	childtest.Silent(t, childtest.Command(t, func(t *testing.T) {
		s := httpserver.StartTLS(t, protocol)
		_, _ = get(http.DefaultClient, strings.Replace(s.Origin, "https", "http", 1))
	}))
}
