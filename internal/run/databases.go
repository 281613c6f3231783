package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// dropDatabases drops the run's databases on each shared server that it used,
// and brings those servers and the engine back within their limits.
func (r *engineReaper) dropDatabases(ctx context.Context) error {
	// Each process of a supervised run notes the servers that it uses.
	used := map[string]*Note{}
	for _, n := range r.notes {
		if n.Kind == Databases && (n.needsReaping() || r.kept) {
			used[n.Name+"\x00"+strings.Join(n.Reap, "\x00")] = n
		}
	}
	if len(used) == 0 {
		return nil
	}
	servers, err := sharedserver.Servers(ctx, r.engine)
	if err != nil {
		return err
	}
	err = Each(slices.Collect(maps.Values(used)), func(n *Note) error {
		if err := r.dropOn(ctx, n, servers); err != nil {
			return fmt.Errorf("dropping the run's databases on server %.12s: %w", n.Name, err)
		}
		return nil
	})
	return errors.Join(err, sharedserver.RetireExcess(ctx, servers))
}

func (r *engineReaper) dropOn(ctx context.Context, n *Note, servers []sharedserver.Server) error {
	command := n.Reap
	if r.kept {
		command = n.Prune
	}
	return engine.Retry(ctx, func(ctx context.Context) error {
		left, err := sharedserver.OnServer(ctx, r.engine, n.Name, command)
		if errors.Is(err, sharedserver.ErrLockedOut) {
			return sharedserver.Retire(ctx, r.engine, n.Name) // the databases go with it
		}
		if i := slices.IndexFunc(servers, func(server sharedserver.Server) bool { return server.ID == n.Name }); err == nil && i >= 0 {
			return servers[i].Trim(ctx, r.record.ID, left)
		}
		return err
	})
}
