package emulator

import (
	"context"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// watch follows a record for a request, until the client leaves or the daemon restarts.
type watch[T any] struct {
	changes *service.Watcher[T]
	uptime  context.Context
}

func newWatch[T any](tx *service.Tx, collection *service.Collection[T], id string) watch[T] {
	return watch[T]{collection.Watch(tx, id), engineOf(tx).currentUptime()}
}

// until passes each change to done, until that returns true or fails.
func (w watch[T]) until(ctx context.Context, done func(service.Change[T]) (bool, error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.uptime, func() { cancel(context.Cause(w.uptime)) })()
	for {
		change, err := w.changes.Next(ctx)
		if err != nil {
			return err
		} else if w.uptime.Err() != nil {
			return context.Cause(w.uptime) // the change may be the restart's own
		}
		if finished, err := done(change); finished || err != nil {
			return err
		}
	}
}

func (w watch[T]) close() { w.changes.Close() }
