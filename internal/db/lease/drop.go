package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// abandonTimeout is how long a failed acquisition tries to drop what it made.
// A later sweep drops what it leaves.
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
		case err != nil:
			// A setting that a test has changed, such as read-only mode, may be the cause.
			if changed := s.recheckState(ctx); is[SpoiledError](changed) {
				return async.Permanent(errors.Join(err, changed))
			}
		}
		return err
	}, async.Options{Timeout: -1, Attempts: 9, Interval: 10 * time.Millisecond, Backoff: 2})
	if err != nil {
		return fmt.Errorf("dropping %s %s: %w", cmp.Or(s.server.Noun, "database"), e.Name, err)
	}
	return nil
}

// dropOrRetire is drop, but if that fails on a shared server, it retires the server,
// which takes the database with it. The failure is not reported if some test has
// changed the administrator's password or the server's state, which tests may do.
func (s *adminSession) dropOrRetire(ctx context.Context, e ledger.Entry) error {
	err := s.drop(ctx, e)
	switch {
	case err == nil || s.server.Existing || ctx.Err() != nil:
		return err
	case s.server.refused(err) || is[SpoiledError](err):
		return s.server.retire(ctx)
	}
	return errors.Join(err, s.server.retire(ctx))
}

// dropInBackground starts dropOrRetire in the background, and waits only for a free slot. A
// failure becomes a warning for the next lease. If the session closes first, the
// entry stays for the reaper or the next sweep.
func (s *adminSession) dropInBackground(ctx context.Context, e ledger.Entry) error {
	select {
	case s.dropSlots <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("waiting for earlier databases to be dropped: %w", context.Cause(ctx))
	}
	s.background.Go(func() {
		defer func() { <-s.dropSlots }()
		if err := s.dropOrRetire(s.ctx, e); s.ctx.Err() == nil || s.server.retired.Load() {
			s.server.warn(err)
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
