package lease

import (
	"cmp"
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

const (
	// maxApartMemos is how many of the memos "this schema needs a server apart" a sweep leaves.
	maxApartMemos = 256

	// An existing server has no reaper to say that a run has ended, so a run's
	// templates are dropped when they reach this age.
	runTemplateLife = time.Hour
	// KeptLife is the same for kept databases.
	KeptLife = 24 * time.Hour
)

// sweep drops what dead processes left, and what is over the server's limits.
func (s *adminSession) sweep(ctx context.Context, v *ledgerView) error {
	unwanted := s.unwanted(ctx, v)
	if v.err != nil {
		return v.err
	}
	var drops errgroup.Group
	drops.SetLimit(maxDrops)
	defer drops.Wait() //nolint:errcheck // no function returns an error
	for _, e := range unwanted {
		// An entry of no run joins ours, so that our reaper finishes a drop that is cut off.
		runID := cmp.Or(e.Run, s.server.Run)
		recyclable := s.isRecyclable(e)
		if recyclable {
			runID = s.server.Run // so that its run's reaper leaves it to us
		}
		claimed, err := s.claim(ctx, &e, inventory.Used, runID)
		switch {
		case !claimed:
		case recyclable:
			s.offerLeftover(e)
		case s.server.Existing: // no reaper would finish a drop that this process's exit cut off
			drops.Go(func() error {
				s.server.warn(s.drop(ctx, e))
				return nil
			})
		default:
			err = s.dropInBackground(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *adminSession) unwanted(ctx context.Context, v *ledgerView) (unwanted []ledger.Entry) {
	var databases []inventory.Database
	byName := map[string]ledger.Entry{}
	memos := 0
	for _, e := range v.entries {
		var useless bool
		switch e.State {
		case inventory.Building, inventory.Making, inventory.Used:
			useless = !v.ownerAlive(ctx, e)
		case inventory.Leased:
			// On a shared server that is the reaper's job, because a run can outlive its connections.
			useless = s.server.Existing && !v.ownerAlive(ctx, e)
		case inventory.Kept:
			useless = s.server.Existing && age(e) > KeptLife
		case inventory.Memo:
			if strings.HasPrefix(e.ID, apartPrefix) {
				memos++
				useless = memos > maxApartMemos
			}
		}
		if useless {
			unwanted = append(unwanted, e)
		} else if e.Name != "" {
			byName[e.Name] = e
			databases = append(databases, v.describe(ctx, e))
		}
	}
	runHasEnded := func(d inventory.Database) bool {
		e := byName[d.Name]
		return s.server.Existing && e.Run != "" && e.Run != s.server.Run && age(e) > runTemplateLife
	}
	for _, d := range inventory.Excess(databases, s.server.Budget, runHasEnded) {
		unwanted = append(unwanted, byName[d.Name])
	}
	return unwanted
}

func age(e ledger.Entry) time.Duration { return time.Since(time.UnixMicro(e.Stamp)) }
