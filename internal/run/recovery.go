package run

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// Recover reaps what dead runs left on e. It does so once for each engine.
func (r *Run) Recover(ctx context.Context, e *engine.Engine) (err error) {
	once, _ := r.recovery.LoadOrStore(e.Endpoint(), new(sync.Once))
	once.(*sync.Once).Do(func() { err = ReapDead(ctx, scopeOf(e)) })
	return err
}

// ReapDead reaps every dead run of this user.
func ReapDead(ctx context.Context, scope Scope) error {
	records, err := Records()
	if err != nil {
		return err
	}
	// Testing a record's lock holds it for a moment. A recovery on that run's own engine
	// would then take the run for alive, and skip it. So the scope is checked first.
	records = slices.DeleteFunc(records, func(r Record) bool { return r.outside(scope) || r.Alive() })
	batch := Batch{Scope: scope}
	if len(records) == 1 {
		batch.only = records[0].ID
	}
	return Each(records, func(record Record) error {
		err := batch.Reap(ctx, record)
		if errors.Is(err, ErrAlive) || errors.Is(err, ErrCreatePending) {
			return nil
		}
		return err
	})
}

// outside reports whether the run has notes, and all of them are outside scope.
func (r Record) outside(scope Scope) bool {
	notes, _ := r.Notes() // reaping reports what cannot be read
	return len(notes) > 0 && !slices.ContainsFunc(notes, func(n *Note) bool { return n.ownsNothing() || n.Emulated || scope.covers(n) })
}
