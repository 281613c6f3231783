package server

import (
	"context"
	"time"

	"github.com/moby/moby/client"
)

// pauseCheckInterval is how long work on a shared server may take before we ask
// the engine whether the server is paused. A connection cannot tell: a paused
// server just never answers.
const pauseCheckInterval = time.Second

// KeepAwake unpauses the server whenever it is found paused, until stop is
// called. If stop is called within pauseCheckInterval, it makes no call to the
// engine.
func (s *Shared) KeepAwake(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(pauseCheckInterval, func() {
		for api, id := s.Engine.API(), s.ID; ctx.Err() == nil; {
			if found, err := api.ContainerInspect(ctx, id, client.ContainerInspectOptions{}); err == nil && found.Container.State.Paused {
				_, _ = api.ContainerUnpause(ctx, id, client.ContainerUnpauseOptions{}) // the next round tries again
			}
			select {
			case <-ctx.Done():
			case <-time.After(pauseCheckInterval):
			}
		}
	})
	return func() {
		timer.Stop()
		cancel()
	}
}
