//go:build engine

package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/relaytest"
)

// corner is a state folder, and a view of the engine that lists only what has
// the corner's mark. So the commands see nothing of the engine's other users.
type corner struct {
	engine     *engine.Engine
	host, mark string
	calls      atomic.Int64
}

func newCorner(b *testing.B) *corner {
	e := docker.Default(b)
	e.Run(b, docker.Options{Image: "busybox:latest", Command: []string{"true"}}) // pulls it
	c := &corner{engine: engine.Of(e), mark: "benchmark-" + run.RandomID()}
	c.host = relaytest.Start(b, c.engine.API().Dialer(), func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		c.calls.Add(1)
		if query := r.URL.Query(); query.Has("filters") {
			var filters client.Filters
			if err := json.Unmarshal([]byte(query.Get("filters")), &filters); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			narrowed, _ := json.Marshal(filters.Add("label", c.mark)) // a map of strings always encodes
			query.Set("filters", string(narrowed))
			r.URL.RawQuery = query.Encode()
		}
		engine.ServeHTTP(w, r)
	})
	b.Setenv("DOCKER_HOST", c.host)
	b.Setenv("XDG_STATE_HOME", b.TempDir())
	b.Setenv("TMPDIR", b.TempDir())
	b.Cleanup(func() { command(b, "prune", 0) })
	return c
}

// debris is dead runs, each with notes of containers that were never started.
type debris struct {
	runs, each int
	gone       bool // only the notes are left
}

func (c *corner) leave(b *testing.B, d debris) {
	var creates []client.ContainerCreateOptions
	for range d.runs {
		id, notes := run.RandomID(), make([]run.Note, d.each)
		labels := label.OfRun(id)
		labels[c.mark] = ""
		for i := range notes {
			notes[i] = run.Note{Stage: run.Made, Kind: run.Container, Name: fmt.Sprint(run.NamePrefix, id, "-", i)}
			if !d.gone {
				creates = append(creates, client.ContainerCreateOptions{Name: notes[i].Name, Config: &container.Config{Image: "busybox:latest", Cmd: []string{"true"}, Labels: labels}})
			}
		}
		record(b, c.host, id, 1, notes...)
	}
	expect.NoError(b, run.Each(creates, func(o client.ContainerCreateOptions) error {
		_, err := c.engine.API().ContainerCreate(context.Background(), o)
		return err
	}))
}

// BenchmarkCommands times ps and prune, and counts their calls to the engine.
func BenchmarkCommands(b *testing.B) {
	c := newCorner(b)
	command(b, "ps", 0, "No shared servers.", "No runs.")
	for _, size := range []struct {
		name string
		debris
	}{
		{"records=10", debris{runs: 10, each: 1, gone: true}},
		{"records=1000", debris{runs: 1000, each: 1, gone: true}},
		{"leftovers=10", debris{runs: 1, each: 10}},
		{"leftovers=500", debris{runs: 1, each: 500}},
	} {
		bench := func(line, perRun string, before func(*testing.B)) {
			b.Run(size.name+"/"+line, func(b *testing.B) {
				b.ReportAllocs()
				c.calls.Store(0)
				for b.Loop() {
					b.StopTimer()
					before(b)
					b.StartTimer()
					if got := strings.Count(command(b, line, 0), perRun); got != size.runs {
						b.Fatalf("it named %d runs, want %d", got, size.runs)
					}
				}
				b.ReportMetric(float64(c.calls.Load())/float64(b.N), "calls/op")
			})
		}
		// What ps has looked at serves the first prune too.
		there := false
		supply := func(b *testing.B) {
			if !there {
				c.leave(b, size.debris)
			}
		}
		bench("ps", " dead ", func(b *testing.B) { supply(b); there = true })
		bench("prune", "removed dead run", func(b *testing.B) { supply(b); there = false })
		command(b, "prune", 0)
	}
}
