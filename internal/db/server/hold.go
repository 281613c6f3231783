package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
)

// Hold ties a lease to its test.
type Hold struct {
	Lease  *lease.Lease
	Server *Shared // nil for an existing server
	Access Access
	// Cleanup ends the lease as the test would, and is usually its handle's
	// Cleanup. It must close the test's connections, and then call [Hold.Release].
	Cleanup func(context.Context) error
	// WriteLog, if set, makes the server write text to its log.
	WriteLog func(ctx context.Context, text string) error

	keeping *Keeping
	kept    bool
}

// Begin registers the lease's cleanup with the test. If the test has failed,
// the cleanup first logs why the server exited or what its log says of the
// database, and keeps the database if the user asked for that.
func (h *Hold) Begin(ctx context.Context, owner fixture.Owner) error {
	l, began := h.Lease, time.Now()
	noun := cmp.Or(h.Access.noun, databaseNoun)
	for _, warning := range l.Warnings {
		owner.Log(fmt.Sprintf("warning: an earlier test's %s was left: %v", noun, warning))
	}
	owner.OnEnd(noun+" "+l.Name, func(ctx context.Context, end fixture.Ending) (err error) {
		if l.Ended() || !end.Failed() {
			return h.Cleanup(ctx)
		}
		if exit := l.ServerExit(ctx); exit != nil {
			end.Log(exit.Error())
			return h.Cleanup(ctx)
		}
		if h.Server != nil {
			log := readLog(ctx, h.Server.Engine, h.Server.ID, began, h.markLog(ctx))
			if report := logReport(log, noun, l.Name); report != "" {
				end.Log(report)
			}
		}
		if h.kept = end.Keep() && h.keeping != nil; h.kept {
			// The run's note is written before the ledger, so that prune can find every
			// database that the ledger lists as kept.
			err = errors.Join(h.keeping.Keep(end), l.Keep(ctx))
		}
		return errors.Join(err, h.Cleanup(ctx))
	})
	return h.prepareKeeping(ctx, owner)
}

// Release ends the lease, unless its database has been kept.
func (h *Hold) Release(ctx context.Context) error {
	if h.kept {
		return nil
	}
	h.keeping.Cancel()
	return h.Lease.Release(ctx)
}

func (h *Hold) prepareKeeping(ctx context.Context, owner fixture.Owner) (err error) {
	l := h.Lease
	switch {
	case !owner.KeepRequested():
		return nil
	case h.Server != nil:
		s := h.Server
		h.keeping, err = PrepareKeeping(s.Engine, owner, l.Name, h.Access, s.scripts.KeepCommand(s.Run.ID, l.Name))
		return err
	}
	// On an existing server, other processes drop a leased database as soon as
	// this process dies. To survive a crash, it is marked as kept from now until
	// the test passes.
	if err := l.MarkKept(ctx); err != nil {
		return err
	}
	h.keeping = &Keeping{message: fmt.Sprintf("kept %s %s at %s\nit is dropped after a day, or by `zukhruf prune`", cmp.Or(h.Access.noun, databaseNoun), l.Name, h.Access.URL)}
	h.keeping.stopWatch, err = crash.Watch(owner.Name(), crash.Message(h.keeping.message))
	return err
}
