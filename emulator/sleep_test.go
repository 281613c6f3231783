package emulator

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func TestASleepEndsOnTimeIfTheClockMovesAsItBegins(t *testing.T) {
	t.Parallel()
	s := Start(t, Options{Service: service.Options{Controls: service.Controls{Clock: &service.ClockChange{Freeze: new(true)}}}})
	p := &Process{ctx: t.Context(), run: &containerRun{live: liveStates.Of(s.Instance()), ctx: t.Context()}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 200 {
		const steps = 100
		due := p.Now().Add(steps * time.Second)
		var sleepers sync.WaitGroup
		for range steps {
			sleepers.Go(func() {
				if err := p.sleepUntil(ctx, due); err != nil {
					t.Errorf("a sleep outlasted its time: %v", err)
				}
			})
			if err := s.Advance(time.Second); err != nil {
				t.Error(err)
			}
		}
		if sleepers.Wait(); t.Failed() {
			return
		}
	}
}
