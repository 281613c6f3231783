package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// shownErrors is how many of its failures [Each] spells out.
const shownErrors = 3

// Batch reaps runs with one look at each engine for them all. A look costs the
// engine as much as all that it holds, so one for each run would be quadratic.
// Every run must have been seen dead before the first is reaped.
type Batch struct {
	Scope Scope

	only  string    // the id of its one run, if it has no other
	ended time.Time // when that run ended, if its own watchdog or supervisor is reaping it
	sites sync.Map  // engine.Endpoint → *site
}

// site is what a batch has learned of one engine. A failure is remembered too.
type site struct {
	listening func() bool
	open      func() (*engine.Engine, error)
	// The containerd image store reads every image to filter them by label, so
	// only a run that may have made one has them listed.
	list, listWithImages func() (listing, error)
}

type listing struct {
	began time.Time
	byRun map[string][]Object
}

func (b *Batch) site(ctx context.Context, endpoint engine.Endpoint) *site {
	if known, ok := b.sites.Load(endpoint); ok {
		return known.(*site)
	}
	s := &site{
		listening: sync.OnceValue(func() bool { return endpoint.Listening(ctx) }),
		open:      sync.OnceValues(func() (*engine.Engine, error) { return engine.Open(ctx, endpoint) }),
	}
	s.list = sync.OnceValues(func() (listing, error) { return b.list(ctx, s, false) })
	s.listWithImages = sync.OnceValues(func() (listing, error) { return b.list(ctx, s, true) })
	first, _ := b.sites.LoadOrStore(endpoint, s)
	return first.(*site)
}

func (b *Batch) list(ctx context.Context, s *site, images bool) (listing, error) {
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

// Recover reaps what dead runs left on e. It does so once for each engine.
func (r *Run) Recover(ctx context.Context, e *engine.Engine) (err error) {
	once, _ := r.recovery.LoadOrStore(e.Endpoint(), new(sync.Once))
	once.(*sync.Once).Do(func() { err = ReapDead(ctx, On(e)) })
	return err
}

// ReapDead reaps every dead run of this user.
func ReapDead(ctx context.Context, scope Scope) error {
	records, err := Records()
	if err != nil {
		return err
	}
	// Even a glance at a record's lock makes the run look alive to a recovery on
	// its own engine, which would pass it over.
	records = slices.DeleteFunc(records, func(r Record) bool { return r.outside(scope) || r.Alive() })
	batch := Batch{Scope: scope}
	if len(records) == 1 {
		batch.only = records[0].ID
	}
	return Each(records, func(record Record) error {
		err := batch.Reap(ctx, record)
		if errors.Is(err, ErrAlive) || errors.Is(err, ErrUnsettled) {
			return nil
		}
		return err
	})
}

// outside reports whether the run has notes, and all are for another scope to reap.
func (r Record) outside(scope Scope) bool {
	notes, _ := r.Notes() // reaping reports what cannot be read
	return len(notes) > 0 && !slices.ContainsFunc(notes, func(n *Note) bool { return n.ownsNothing() || n.Emulated || scope.Covers(n) })
}

// Each calls f for all items, a few at a time. It joins the first few errors,
// and counts the rest.
func Each[T any](items []T, f func(T) error) error {
	errs := make([]error, len(items))
	turns := make(chan struct{}, 16)
	var wg sync.WaitGroup
	for i, item := range items {
		turns <- struct{}{}
		wg.Go(func() {
			defer func() { <-turns }()
			errs[i] = f(item)
		})
	}
	wg.Wait()
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) > shownErrors {
		errs = append(errs[:shownErrors], fmt.Errorf("and %d more failures", len(errs)-shownErrors))
	}
	return errors.Join(errs...)
}
