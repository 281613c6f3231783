package server

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/enginetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTheLogIsReadAgainUntilItHasTheMarker(t *testing.T) {
	lines := []string{"early\n", "late\n", "marker\n", "after\n"}
	var reads atomic.Int32
	// This engine has one more line at each read.
	e := enginetest.Fake(t, func(w http.ResponseWriter, _ *http.Request) {
		for _, line := range lines[:min(int(reads.Add(1)), len(lines))] {
			fmt.Fprintf(w, "\x01\x00\x00\x00\x00\x00\x00%c%s", len(line), line) // a frame of standard output
		}
	})
	expect.Equal(t, "the log with no marker", readLog(t.Context(), e, "server", time.Now(), ""), "early\n")
	expect.Equal(t, "the log", readLog(t.Context(), e, "server", time.Now(), "marker"), "early\nlate\nmarker\n")
}
