package sharedserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/enginetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestAnEngineKeepsEightIdleServersAndThreeApartWithTheSameOptions(t *testing.T) {
	t.Parallel()
	var idle []Server // the most recently used first
	for i, apart := range []string{"a", "a", "", "a", "b", "a", "", "", "", "", "b"} {
		idle = append(idle, Server{ID: fmt.Sprint(i), Apart: apart})
	}
	var got []string
	for _, s := range overLimits(idle) {
		got = append(got, s.ID)
	}
	if want := []string{"5", "9", "10"}; !slices.Equal(got, want) {
		t.Errorf("servers %v would be retired, want %v", got, want)
	}
}

func TestServersAreAskedAtOnceWhetherTheyAreIdle(t *testing.T) {
	t.Parallel()
	const count = 20
	var asked atomic.Int32
	allAsked := make(chan struct{})
	// This engine answers for no container until it has been asked about all of them.
	e := enginetest.Fake(t, func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1) == count {
			close(allAsked)
		}
		select {
		case <-allAsked:
			http.NotFound(w, r) // a server that has gone has no databases, so it is idle
		case <-r.Context().Done():
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), listTimeout)
	defer cancel()
	var servers []Server
	for i := range count {
		servers = append(servers, Server{ID: fmt.Sprint(i), Created: time.Unix(int64(i), 0), engine: e})
	}
	got := idleByLastUse(ctx, servers)
	if slices.Reverse(servers); !slices.Equal(got, servers) {
		t.Errorf("the idle servers are %v, want all %d, the newest first", got, count)
	}
}

// refusingServer returns an engine whose server refuses every command, and the count of those
// commands. From the first refusal, the engine reports the server as running for so many more
// inspections, and then as exited.
func refusingServer(t *testing.T, inspections int32) (*engine.Engine, *atomic.Int32) {
	labels := Labels("postgres", inventory.Scripts{}, 0)
	labels[label.Shared] = "1"
	var refused, inspected atomic.Int32
	return enginetest.Fake(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/exec") {
			refused.Add(1)
			http.Error(w, "OCI runtime exec failed", http.StatusInternalServerError)
			return
		}
		running := refused.Load() == 0 || inspected.Add(1) <= inspections
		_ = json.NewEncoder(w).Encode(container.InspectResponse{
			State: &container.State{Running: running}, Config: &container.Config{Labels: labels},
		})
	}), &refused
}

func TestRetiringAServerThatHasJustExitedIsNoError(t *testing.T) {
	t.Parallel()
	e, refused := refusingServer(t, 1)
	expect.NoError(t, Retire(t.Context(), e, "server"))
	expect.Equal(t, "the commands refused", refused.Load(), 2)
}

func TestAServerThatHasJustExitedHasNoDatabases(t *testing.T) {
	t.Parallel()
	e, refused := refusingServer(t, 2)
	databases := expect.Value(Server{ID: "server", engine: e}.Databases(t.Context()))(t)
	expect.Equal(t, "the databases", len(databases), 0)
	expect.Equal(t, "the commands refused", refused.Load(), 1)
}

func TestARunningServerThatRefusesACommandIsAnError(t *testing.T) {
	t.Parallel()
	e, refused := refusingServer(t, 100)
	_, err := Server{ID: "server", engine: e}.Databases(t.Context())
	expect.ErrorContains(t, err, "OCI runtime exec failed")
	expect.Equal(t, "the commands refused", refused.Load(), 1)
}
