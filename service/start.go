package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// Start starts a server of the test's own, and makes one part on it. The test's cleanup
// removes the server, or keeps it after a failure if the user asks for that.
func Start(t testing.TB, o Options) *Handle {
	t.Helper()
	if o.check(t); o.URL != "" {
		t.Fatalf("%s: Options.URL is for New: Start always starts a server", o.Kind)
	}
	e := o.engine(t)
	network := acquire.Do(t, o.Kind, func(ctx context.Context, _ fixture.Owner) (string, error) {
		network, err := engine.Of(e).SharedNetwork(ctx)
		return network, engine.Of(e).Explain(ctx, err)
	})
	if network != "" {
		o.Server.Networks = append([]docker.Link{{Network: network}}, o.Server.Networks...)
	}
	name := server.NewPartName()
	create := o.createOnDedicated
	if o.PerTest != nil {
		create = o.configureDedicated(e)
	}
	s := e.Serve(t, o.Server)
	return acquire.Do(t, o.Kind, func(ctx context.Context, owner fixture.Owner) (*Handle, error) {
		h, err := create(ctx, s, name)
		if err != nil {
			return nil, err
		}
		h.Server = s
		return h, o.ownDedicated(engine.Of(e), owner, h.inContainer(o.Server.Image, s.ID, network, engine.Of(e).InsideHost(s.ID), o.Server.Port))
	})
}

func (o Options) createOnDedicated(ctx context.Context, s *docker.Service, name string) (*Handle, error) {
	admin, err := o.Connect(ctx, Server{Container: s, Dedicated: true})
	if err != nil {
		return nil, fmt.Errorf("connecting as the administrator: %w", err)
	}
	h, err := createPart(ctx, admin, name)
	return h, errors.Join(err, admin.Close())
}

// ownDedicated sets h's cleanup. If the server is kept, it also tells the test and
// zukhruf connect how to reach it.
func (o Options) ownDedicated(e *engine.Engine, owner fixture.Owner, h *Handle) (err error) {
	var keeping *server.Keeping
	if owner.KeepRequested() {
		access := server.PartAccess(o.Kind, h.Name, h.URL, o.ConnectScript, h.ContainerID)
		access.ClientEnv = []string{fmt.Sprint("ZUKHRUF_PORT=", cmp.Or(h.Inside.Port, h.Port)), "ZUKHRUF_PASSWORD=" + h.Password}
		if keeping, err = server.PrepareKeeping(e, owner, h.Name, access, nil); err != nil {
			return err
		}
	}
	var kept atomic.Bool
	h.cleanup = func(ctx context.Context) error {
		if keeping.Cancel(); kept.Load() {
			return nil
		}
		return h.Server.Cleanup(ctx)
	}
	owner.OnEnd("a "+o.Kind+" server", func(_ context.Context, end fixture.Ending) error {
		if keeping != nil && end.Failed() {
			kept.Store(true)
			return keeping.Keep(end)
		}
		keeping.Cancel()
		return nil
	})
	return nil
}
