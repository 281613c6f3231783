package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/sys/lockdir"
)

var (
	// ErrAlive says that a run was not reaped because a process holds its lock.
	ErrAlive = errors.New("the run is alive")
	// ErrCreatePending says that everything that exists was removed, but that the record
	// stays because the engine may still finish a create.
	ErrCreatePending = errors.New("the engine may still be creating something for the run")
	// ErrEngineAway says that pruning left a record because one of its engines does not answer.
	ErrEngineAway = errors.New("that engine does not answer; if it is gone for good, prune with -older-than")
)

// Scope says which of a run's resources to reap.
type Scope struct {
	// Endpoint limits it to one engine, which is dialled only if the run left
	// something there. The zero value means every engine that the record names.
	Endpoint engine.Endpoint
	EngineID string // if set, notes that reach the same engine by another address match too
	Kept     bool   // remove kept fixtures too, as pruning does
	// ForgetAfter, if set, is the age at which pruning gives up on a note whose engine does not
	// answer. If the engine does come back, the run's labels still show what it owns there.
	ForgetAfter time.Duration
}

// scopeOf returns the scope of everything on e.
func scopeOf(e *engine.Engine) Scope { return Scope{Endpoint: e.Endpoint(), EngineID: e.Info().ID} }

// IsOn reports whether the note's resource is on e.
func (n *Note) IsOn(e *engine.Engine) bool { return scopeOf(e).covers(n) }

// covers reports whether the note's resource is in the scope.
func (s Scope) covers(n *Note) bool {
	// Two kinds of note match only by address. Emulators with the same seed have the same
	// id, and a remote directory can be removed only by the SSH login that made it.
	addressOnly := n.Emulated || n.Kind == Directory && n.Endpoint.Scheme() == "ssh"
	return s.Endpoint.Host == "" || s.Endpoint.Host == n.Endpoint.Host || s.EngineID != "" && s.EngineID == n.EngineID && !addressOnly
}

// Reap removes what a dead run left, and then its record. After an error the
// record stays, for the next run to finish the job.
func (r Record) Reap(ctx context.Context, scope Scope) error {
	return (&Batch{Scope: scope, only: r.ID}).Reap(ctx, r)
}

// Reap is [Record.Reap] for one of the batch's runs.
func (b *Batch) Reap(ctx context.Context, r Record) error {
	lock, err := layout.Claim(r.Dir)
	if errors.Is(err, lockdir.ErrInUse) {
		return ErrAlive
	} else if err != nil {
		return ignoreMissing(err) // another reaper has finished
	}
	defer lock.Close()
	return r.reap(ctx, lock, b)
}

// reap does all reaping, whoever asks for it. The caller holds lock, which reap releases
// only if it removes the record.
func (r Record) reap(ctx context.Context, lock *flock.Flock, batch *Batch) error {
	scope := batch.Scope
	notes, err := r.Notes()
	if err != nil {
		return err
	}
	byEngine := map[engine.Endpoint][]*Note{}
	var errs []error
	for _, n := range notes {
		switch taken, waiting := n.handover(); {
		case n.ownsNothing(), taken:
			errs = append(errs, n.Forget())
		case waiting && !scope.Kept:
		case n.Emulated && !batch.cacheFor(ctx, n.Endpoint).listening():
			// An emulator's containers end with it, and it does not come back.
			errs = append(errs, r.abandon(n))
		case scope.covers(n):
			endpoint := cmp.Or(scope.Endpoint, n.Endpoint)
			byEngine[endpoint] = append(byEngine[endpoint], n)
		}
	}
	createPending := false
	var away error
	for endpoint, notes := range byEngine {
		if !scope.Kept && !slices.ContainsFunc(notes, (*Note).needsReaping) {
			continue
		}
		cache := batch.cacheFor(ctx, endpoint)
		if _, err := cache.open(); err != nil && scope.Kept && ctx.Err() == nil {
			for _, n := range notes {
				if scope.ForgetAfter > 0 && time.Since(n.Written) > scope.ForgetAfter {
					errs = append(errs, r.abandon(n))
				} else {
					away = fmt.Errorf("the dead runs on %s: %w", endpoint.Host, ErrEngineAway)
				}
			}
			continue
		}
		reaper := engineReaper{record: r, notes: notes, kept: scope.Kept, ended: batch.ended}
		errs = append(errs, reaper.run(ctx, cache))
		createPending = createPending || reaper.createPending
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("cleaning up after run %s: %w\nits record is kept in %s, and the next run on that engine will finish the job", r.ID, err, r.Dir)
	}
	if away != nil {
		return away
	}
	if createPending {
		return ErrCreatePending
	}
	if notes, err = r.Notes(); err != nil || len(notes) > 0 {
		return err // notes remain for kept fixtures, for another engine, or for a successor
	}
	return r.discard(lock)
}

func (n *Note) ownsNothing() bool { return n.Kind == "" || n.Kind == Shared }

// needsReaping reports whether the reaper has work to do for the note even when it leaves
// kept fixtures.
func (n *Note) needsReaping() bool {
	return n.Stage == Pending || n.Stage == Made || n.Stage == offered
}

// abandon forgets a note whose engine has gone. It still removes a directory of this machine.
func (r Record) abandon(n *Note) error {
	if n.Kind == Directory && r.madeName(n.Name) {
		if err := os.RemoveAll(r.path(n.Name)); err != nil {
			return err
		}
	}
	return n.Forget()
}
