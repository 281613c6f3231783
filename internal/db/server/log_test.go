package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTheLogIsReadAgainUntilItHasTheMarker(t *testing.T) {
	lines := []string{"early\n", "late\n", "marker\n", "after\n"}
	var reads atomic.Int32
	// This engine has one more line at each read.
	fake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/logs") {
			w.Header().Set("Api-Version", "1.44")
			fmt.Fprint(w, "{}")
			return
		}
		for _, line := range lines[:min(int(reads.Add(1)), len(lines))] {
			fmt.Fprintf(w, "\x01\x00\x00\x00\x00\x00\x00%c%s", len(line), line) // a frame of standard output
		}
	}))
	defer fake.Close()
	e := expect.Value(engine.Open(t.Context(), engine.Endpoint{Host: "tcp://" + fake.Listener.Addr().String()}))(t)
	expect.Equal(t, "the log with no marker", readLog(t.Context(), e, "server", time.Now(), ""), "early\n")
	expect.Equal(t, "the log", readLog(t.Context(), e, "server", time.Now(), "marker"), "early\nlate\nmarker\n")
}
