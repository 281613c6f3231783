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
		if sh.dialect.refused(err) {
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
func (sh *shift) dropNow(ctx context.Context, e Entry) error {
	err := sh.drop(ctx, e)
	switch {
	case err == nil || sh.existing() || ctx.Err() != nil:
		return err
	case sh.dialect.refused(err):
		return sh.retire(ctx)
	}
	return errors.Join(err, sh.retire(ctx))
}

// dropBehind waits only for its turn. No test is left to hear of a failure, so a
// shared server is then retired, and takes the database with it. On an existing
// server the entry stays for the next sweep.
func (sh *shift) dropBehind(ctx context.Context, e Entry) error {
	select {
	case sh.drops <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("waiting for earlier databases to be dropped: %w", context.Cause(ctx))
	}
	sh.background.Go(func() {
		defer func() { <-sh.drops }()
		switch err := sh.drop(sh.ctx, e); {
		case err == nil || sh.ctx.Err() != nil: // a drop that was cut off is swept later
		case sh.existing():
			sh.warn(err)
		default:
			sh.warn(sh.retire(sh.ctx))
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

// warn notes a failure that is no running test's fault. A nil err is ignored.
func (sh *shift) warn(err error) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if err != nil {
		sh.warnings = append(sh.warnings, err)
	}
}

func (sh *shift) takeWarnings() (warnings []error) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	warnings, sh.warnings = sh.warnings, nil
	return warnings
}
