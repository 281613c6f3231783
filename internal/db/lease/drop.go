package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// abandonTimeout bounds a failed acquisition's tidying. A sweep does the rest.
const abandonTimeout = 5 * time.Second

// drop removes an entry's database, and then the entry. It tries for a while,
// since a connection may have been cut, or the server may be about to stop.
func (s *adminSession) drop(ctx context.Context, e ledger.Entry) error {
	err := async.Timebox(ctx, func(ctx context.Context) (err error) {
		if e.Name != "" {
			err = s.admin.Drop(ctx, e.Name)
		}
		if err == nil {
			err = s.ledger.Remove(ctx, e)
		}
		switch {
		case err != nil && s.server.Host.Stopped(ctx):
			return nil
		case s.server.refused(err):
			return async.Permanent(err)
		}
		return err
	}, async.Options{Timeout: -1, Attempts: 9, Interval: 10 * time.Millisecond, Backoff: 2})
	if err != nil {
		return fmt.Errorf("dropping database %s: %w", e.Name, err)
	}
	return nil
}

// dropNow is drop for a test's cleanup. A shared server on which it fails is
// retired. That is no failure if a test has changed the administrator's login.
func (s *adminSession) dropNow(ctx context.Context, e ledger.Entry) error {
	err := s.drop(ctx, e)
	switch {
	case err == nil || s.server.Existing || ctx.Err() != nil:
		return err
	case s.server.refused(err):
		return s.server.retire(ctx)
	}
	return errors.Join(err, s.server.retire(ctx))
}

// dropBehind starts a drop in the background, and waits only for a free slot. No
// test is left to hear of a failure, so a shared server is then retired, and takes
// the database with it. On an existing server the entry stays for the next sweep.
func (s *adminSession) dropBehind(ctx context.Context, e ledger.Entry) error {
	select {
	case s.dropSlots <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("waiting for earlier databases to be dropped: %w", context.Cause(ctx))
	}
	s.background.Go(func() {
		defer func() { <-s.dropSlots }()
		switch err := s.drop(s.ctx, e); {
		case err == nil || s.ctx.Err() != nil: // a drop that was cut off is swept later
		case s.server.Existing:
			s.warn(err)
		default:
			s.warn(s.server.retire(s.ctx))
		}
	})
	return nil
}

// abandon drops what an acquisition has half made, even if ctx has ended.
func (s *adminSession) abandon(ctx context.Context, e ledger.Entry) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	return s.drop(ctx, e)
}

// warn notes a failure for the next lease's Warnings. A nil err is ignored.
func (s *adminSession) warn(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.warnings = append(s.warnings, err)
	}
}
