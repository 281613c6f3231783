//go:build unix && !engine

package run_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run"
)

func TestSixteenProcessesRacingFromColdGetOneServerWithOnePull(t *testing.T) {
	t.Parallel()
	var pulls atomic.Int32
	u := viaRelay(t, func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/images/create") {
			pulls.Add(1)
		}
		engine.ServeHTTP(w, r)
	})
	image := "cold-" + run.RandomID()
	var racers []*process
	for range 16 {
		racers = append(racers, u.prepare(direct("TestShare"), "SUBJECT_IMAGE="+image).start())
	}
	for _, p := range racers {
		if status := p.wait(); status != 0 {
			t.Errorf("a racer ended with status %d", status)
		}
	}
	u.wantNoRecords()
	if servers := labelled(t, eng.API(), "image="+image); len(servers) != 1 || servers[0] != "running container" || pulls.Load() != 1 {
		t.Errorf("%d pulls gave %q", pulls.Load(), servers)
	}
}
