package sharedserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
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
	fake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/containers/") {
			w.Header().Set("Api-Version", "1.44")
			fmt.Fprint(w, "{}")
			return
		}
		if asked.Add(1) == count {
			close(allAsked)
		}
		select {
		case <-allAsked:
			http.NotFound(w, r) // a server that has gone has no databases, so it is idle
		case <-r.Context().Done():
		}
	}))
	defer fake.Close()
	ctx, cancel := context.WithTimeout(t.Context(), listTimeout)
	defer cancel()
	e, err := engine.Open(ctx, engine.Endpoint{Host: "tcp://" + fake.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	var servers []Server
	for i := range count {
		servers = append(servers, Server{ID: fmt.Sprint(i), Created: time.Unix(int64(i), 0), engine: e})
	}
	got := idleByLastUse(ctx, servers)
	if slices.Reverse(servers); !slices.Equal(got, servers) {
		t.Errorf("the idle servers are %v, want all %d, the newest first", got, count)
	}
}

func TestRetiringAServerThatHasJustExitedIsNoError(t *testing.T) {
	t.Parallel()
	labels := Labels("postgres", inventory.Scripts{}, 0)
	labels[label.Shared] = "1"
	var refused atomic.Int32
	// This engine refuses two commands before it reports the exit.
	fake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/exec"):
			refused.Add(1)
			http.Error(w, "OCI runtime exec failed", http.StatusInternalServerError)
		case strings.HasSuffix(r.URL.Path, "/server/json"):
			_ = json.NewEncoder(w).Encode(container.InspectResponse{
				State: &container.State{Running: refused.Load() < 2}, Config: &container.Config{Labels: labels},
			})
		default:
			w.Header().Set("Api-Version", "1.44")
			fmt.Fprint(w, "{}")
		}
	}))
	defer fake.Close()
	e := expect.Value(engine.Open(t.Context(), engine.Endpoint{Host: "tcp://" + fake.Listener.Addr().String()}))(t)
	expect.NoError(t, Retire(t.Context(), e, "server"))
	expect.Equal(t, "the commands refused", refused.Load(), 2)
}
