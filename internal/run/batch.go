package run

import (
	"context"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// Batch reaps several runs, and lists each engine's objects only once for all of them. A
// listing takes time in proportion to all that the engine holds, so one listing per run
// would be quadratic. The caller must have seen that every run is dead before it reaps the
// first.
type Batch struct {
	Scope Scope

	only   string    // the run's id, if the batch has just one run
	ended  time.Time // when that run ended, if its own watchdog or supervisor is reaping it
	caches sync.Map  // engine.Endpoint → *engineCache
}

// engineCache holds what a batch has asked of one engine, so that nothing is asked twice.
// It remembers failures too.
type engineCache struct {
	listening func() bool
	open      func() (*engine.Engine, error)
	// The containerd image store reads every image to filter them by label. So images are
	// listed only for a run that may have made one.
	list, listWithImages func() (listing, error)
}

// listing holds the objects that runs own on one engine.
type listing struct {
	began time.Time
	byRun map[string][]Object
}

func (b *Batch) cacheFor(ctx context.Context, endpoint engine.Endpoint) *engineCache {
	if known, ok := b.caches.Load(endpoint); ok {
		return known.(*engineCache)
	}
	s := &engineCache{
		listening: sync.OnceValue(func() bool { return endpoint.Listening(ctx) }),
		open:      sync.OnceValues(func() (*engine.Engine, error) { return engine.Open(ctx, endpoint) }),
	}
	s.list = sync.OnceValues(func() (listing, error) { return b.list(ctx, s, false) })
	s.listWithImages = sync.OnceValues(func() (listing, error) { return b.list(ctx, s, true) })
	first, _ := b.caches.LoadOrStore(endpoint, s)
	return first.(*engineCache)
}

func (b *Batch) list(ctx context.Context, s *engineCache, images bool) (listing, error) {
	l := listing{began: time.Now(), byRun: map[string][]Object{}}
	e, err := s.open()
	if err != nil {
		return l, err
	}
	found, err := objects(ctx, e, b.only, images)
	for _, o := range found {
		l.byRun[o.Run] = append(l.byRun[o.Run], o)
	}
	return l, err
}
