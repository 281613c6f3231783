package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/sys/lockdir"
)

var (
	// ErrAlive says that a run was not reaped because a process holds its lock.
	ErrAlive = errors.New("the run is alive")
	// ErrUnsettled says that all that exists was removed, but that the record
	// stays because the engine may yet finish a create.
	ErrUnsettled = errors.New("the engine may still be creating something for the run")
)

// Scope narrows or widens a reaping.
type Scope struct {
	// Endpoint limits it to one engine, which is dialled only if the run left
	// something there. The zero value means every engine that the record names.
	Endpoint engine.Endpoint
	EngineID string // if known, it finds that engine behind other addresses too
	Kept     bool   // kept fixtures too
}

// On returns the scope of all that is on e.
func On(e *engine.Engine) Scope { return Scope{Endpoint: e.Endpoint(), EngineID: e.Info().ID} }

// Covers reports whether the note's thing is in the scope.
func (s Scope) Covers(n *Note) bool {
	// Emulators from one seed share an id, and only its own login can remove a remote directory.
	tied := n.Emulated || n.Kind == Directory && n.Endpoint.Scheme() == "ssh"
	return s.Endpoint.Host == "" || s.Endpoint.Host == n.Endpoint.Host || s.EngineID != "" && s.EngineID == n.EngineID && !tied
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

// reap is the one reaping function. The caller holds lock, which is released
// only if the record goes.
func (r Record) reap(ctx context.Context, lock *flock.Flock, batch *Batch) error {
	scope := batch.Scope
	notes, err := r.Notes()
	if err != nil {
		return err
	}
	byEngine := map[engine.Endpoint][]*Note{}
	var errs []error
	for _, n := range notes {
		switch {
		case n.ownsNothing():
			errs = append(errs, n.Forget())
		case n.Emulated && !batch.site(ctx, n.Endpoint).listening():
			// An emulator's containers end with it, and it does not come back.
			errs = append(errs, r.forgetEmulated(n))
		case scope.Covers(n):
			endpoint := cmp.Or(scope.Endpoint, n.Endpoint)
			byEngine[endpoint] = append(byEngine[endpoint], n)
		}
	}
	unsettled := false
	for endpoint, notes := range byEngine {
		if !scope.Kept && !slices.ContainsFunc(notes, (*Note).due) {
			continue
		}
		s := sweep{record: r, notes: notes, kept: scope.Kept, ended: batch.ended}
		errs = append(errs, s.run(ctx, batch.site(ctx, endpoint)))
		unsettled = unsettled || s.unsettled
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("cleaning up after run %s: %w\nits record is kept in %s, and the next run on that engine will finish the job", r.ID, err, r.Dir)
	}
	if unsettled {
		return ErrUnsettled
	}
	if notes, err = r.Notes(); err != nil || len(notes) > 0 {
		return err // kept fixtures, or another engine's
	}
	return r.discard(lock)
}

func (n *Note) ownsNothing() bool { return n.Kind == "" || n.Kind == Shared }

// due reports whether an ordinary reaping has work to do for the note.
func (n *Note) due() bool { return n.Stage == Pending || n.Stage == Made }

func (r Record) forgetEmulated(n *Note) error {
	if n.Kind == Directory && r.madeName(n.Name) {
		if err := os.RemoveAll(r.path(n.Name)); err != nil {
			return err
		}
	}
	return n.Forget()
}
