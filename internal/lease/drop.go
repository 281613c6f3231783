package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
)

// abandonTimeout bounds a failed acquisition's tidying. A sweep does the rest.
const abandonTimeout = 5 * time.Second

// drop removes an entry's database, and then the entry. It tries for a while,
// since a session may have been cut, or the server may be in the act of stopping.
func (sh *shift) drop(ctx context.Context, e Entry) error {
	err := async.Timebox(ctx, func(ctx context.Context) (err error) {
		if e.Name != "" {
			err = sh.admin.Drop(ctx, e.Name)
		}
		if err == nil {
			err = sh.ledger.Remove(ctx, e)
		}
		if err != nil && sh.gone(ctx) {
			return nil
		}
		return err
	}, async.Options{Timeout: -1, Attempts: 9, Interval: 10 * time.Millisecond, Backoff: 2})
	if err != nil {
		return fmt.Errorf("dropping database %s: %w", e.Name, err)
	}
	return nil
}

// dropBehind waits only for its turn. A later cleanup reports a failure.
func (sh *shift) dropBehind(ctx context.Context, e Entry) error {
	select {
	case sh.drops <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("waiting for earlier databases to be dropped: %w", context.Cause(ctx))
	}
	sh.background.Go(func() {
		defer func() { <-sh.drops }()
		// Old debris must not fail a test, and a drop that was cut off is swept later.
		if err := sh.drop(sh.ctx, e); err != nil && sh.ctx.Err() == nil && e.Run == sh.runID {
			sh.noteFailure(fmt.Errorf("after an earlier test: %w", err))
		}
	})
	return nil
}

// abandon drops what an acquisition has half made, though ctx may have ended.
func (sh *shift) abandon(ctx context.Context, e Entry) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	return sh.drop(ctx, e)
}

func (s *server) noteFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, err)
}

func (s *server) takeFailures() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := errors.Join(s.failures...)
	s.failures = nil
	return err
}
