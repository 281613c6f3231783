package run

import (
	"context"
	"os"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
)

// busyTimeout is how long another process may keep a record's file open.
const busyTimeout = 2 * time.Second

// whileBusy repeats an operation on a record's file while busy reports true for its error.
// Runs read each other's records, and Windows refuses to rename or remove a file that is
// being read, and to read one that is being renamed.
func whileBusy(busy func(error) bool, operation func() error) error {
	err := operation()
	if busy(err) {
		// The operation's own error is returned, so that callers can compare it.
		_ = async.Timebox(context.Background(), func(context.Context) error {
			if err = operation(); busy(err) {
				return err
			}
			return nil
		}, async.Options{Timeout: busyTimeout, Interval: time.Millisecond, Backoff: 1.5})
	}
	return err
}

func readFile(path string) (data []byte, err error) {
	err = whileBusy(isBusy, func() (err error) {
		data, err = os.ReadFile(path)
		return err
	})
	return data, err
}

func readDir(path string) (entries []os.DirEntry, err error) {
	err = whileBusy(isBusy, func() (err error) {
		entries, err = os.ReadDir(path)
		return err
	})
	return entries, err
}

func rename(from, to string) error {
	return whileBusy(isBusy, func() error { return os.Rename(from, to) })
}

func remove(path string) error {
	return whileBusy(isBusy, func() error { return os.Remove(path) })
}
