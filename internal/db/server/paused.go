package server

import (
	"context"
	"time"

	"github.com/moby/moby/client"
)

// pausePatience is how long work on a shared server may take before the engine
// is asked whether the server is paused. Its sockets show nothing but silence.
const pausePatience = time.Second

// KeepAwake unpauses a shared server, as Reuse would, until stop is called.
// Work that ends promptly makes no call to the engine.
func (s *Shared) KeepAwake(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(pausePatience, func() {
		for api, id := s.Engine.API(), s.ID; ctx.Err() == nil; {
			if found, err := api.ContainerInspect(ctx, id, client.ContainerInspectOptions{}); err == nil && found.Container.State.Paused {
				_, _ = api.ContainerUnpause(ctx, id, client.ContainerUnpauseOptions{}) // the next round sees a failure
			}
			select {
			case <-ctx.Done():
			case <-time.After(pausePatience):
			}
		}
	})
	return func() {
		timer.Stop()
		cancel()
	}
}
