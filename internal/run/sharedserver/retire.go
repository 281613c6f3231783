package sharedserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// How many idle shared database servers an engine keeps.
const (
	maxIdleServers = 8
	// maxIdleApart counts servers apart with the same options. Each edit of a
	// schema that creates a role starts another.
	maxIdleApart = 3
)

// Retire takes a shared database server out of use without harming the tests
// that run on it. Later acquisitions start another server, and this one stops a
// moment after its last client has left, unless it holds a kept database.
// Retiring a server twice, or one that has stopped, is no error.
func Retire(ctx context.Context, e *engine.Engine, id string) error {
	found, err := e.FreeName(ctx, id)
	if err != nil || found == nil {
		return err
	}
	server, ok := serverOf(e, id, found.Config.Labels)
	if !ok {
		return fmt.Errorf("container %.12s is not one of our shared database servers", id)
	}
	stop := func() error { return e.API().Spawn(ctx, id, server.scripts.StopWhenUnused(id)) }
	if err := retryWhileRunning(ctx, e, id, stop); err != nil {
		return fmt.Errorf("retiring shared server %.12s: %w", id, err)
	}
	return nil
}

// RetireExcess retires the idle servers that are over the engine's limits. It chooses
// those that were used least recently.
func RetireExcess(ctx context.Context, servers []Server) (err error) {
	servers = slices.DeleteFunc(slices.Clone(servers), func(s Server) bool { return s.retired })
	perOptions := map[string]int{}
	for _, s := range servers {
		perOptions[s.Apart]++
	}
	// Asking a server means running a command inside it, so skip the servers that cannot be
	// over a limit.
	if len(servers) <= maxIdleServers {
		servers = slices.DeleteFunc(servers, func(s Server) bool { return s.Apart == "" || perOptions[s.Apart] <= maxIdleApart })
	}
	for _, s := range overLimits(idleByLastUse(ctx, servers)) {
		err = errors.Join(err, Retire(ctx, s.engine, s.ID))
	}
	return err
}

// overLimits returns the servers to retire. idle must be sorted, the most recently used
// first.
func overLimits(idle []Server) (excess []Server) {
	kept, perOptions := 0, map[string]int{}
	for _, s := range idle {
		if kept == maxIdleServers || s.Apart != "" && perOptions[s.Apart] == maxIdleApart {
			excess = append(excess, s)
			continue
		}
		kept++
		perOptions[s.Apart]++
	}
	return excess
}

// idleByLastUse returns the idle servers, the most recently used first. A server that does
// not answer may be starting, and is left out. All are asked at once, because the reaper
// holds its run's lock while it waits.
func idleByLastUse(ctx context.Context, servers []Server) (idle []Server) {
	used := map[string]time.Time{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, s := range servers {
		asking.Go(func() {
			databases, err := s.Databases(ctx)
			if err != nil || !inventory.Idle(databases) {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			used[s.ID] = s.Created
			for _, d := range databases {
				if d.Changed.After(used[s.ID]) {
					used[s.ID] = d.Changed
				}
			}
			idle = append(idle, s)
		})
	}
	asking.Wait()
	// The id breaks ties, so that two reapers choose the same servers.
	slices.SortFunc(idle, func(a, b Server) int { return cmp.Or(used[b.ID].Compare(used[a.ID]), cmp.Compare(a.ID, b.ID)) })
	return idle
}
