package emulator

import (
	"context"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// recordWatch delivers a record's changes to a request, until the client disconnects
// or the daemon restarts.
type recordWatch[T any] struct {
	changes      *service.Watcher[T]
	untilRestart context.Context
}

func newRecordWatch[T any](tx *service.Tx, collection *service.Collection[T], id string) recordWatch[T] {
	return recordWatch[T]{collection.Watch(tx, id), liveStateOf(tx).requestContext()}
}

// until passes each change to done, until that returns true or fails.
func (w recordWatch[T]) until(ctx context.Context, done func(service.Change[T]) (bool, error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.untilRestart, func() { cancel(context.Cause(w.untilRestart)) })()
	for {
		change, err := w.changes.Next(ctx)
		if err != nil {
			return err
		} else if w.untilRestart.Err() != nil {
			return context.Cause(w.untilRestart) // the restart itself may have made this change, and the client must not see it
		}
		if finished, err := done(change); finished || err != nil {
			return err
		}
	}
}

func (w recordWatch[T]) close() { w.changes.Close() }
