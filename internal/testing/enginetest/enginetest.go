// Package enginetest helps tests that need a scripted engine, or a real one to themselves.
package enginetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// Fake returns an engine that passes every request about a container to handle.
// It answers all others with an empty object.
func Fake(t *testing.T, handle http.HandlerFunc) *engine.Engine {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/containers/") {
			handle(w, r)
			return
		}
		w.Header().Set("Api-Version", "1.44")
		_, _ = fmt.Fprint(w, "{}")
	}))
	t.Cleanup(server.Close)
	return expect.Value(engine.Open(t.Context(), engine.Endpoint{Host: "tcp://" + server.Listener.Addr().String()}))(t)
}

// Lock waits until no other test on this machine holds the named lock, and holds it until t
// ends. Two suites that run at once use the same shared servers, so a test that depends on
// something server-wide takes a lock.
func Lock(t *testing.T, name string) {
	t.Cleanup(expect.Value(state.Lock(t.Context(), name))(t))
}
