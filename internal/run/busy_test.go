package run

import (
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
)

func TestAFileThatIsBusyIsTriedAgainForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errBusy := errors.New("sharing violation")
		for _, c := range []struct {
			busyFor     int
			after, want error
		}{{0, nil, nil}, {5, nil, nil}, {5, fs.ErrNotExist, fs.ErrNotExist}, {1 << 30, nil, errBusy}} {
			attempts := 0
			err := whileBusy(func(err error) bool { return errors.Is(err, errBusy) }, func() error {
				if attempts++; attempts <= c.busyFor {
					return errBusy
				}
				return c.after
			})
			if !errors.Is(err, c.want) || attempts > c.busyFor+1 {
				t.Errorf("busy %d times: got %v after %d attempts, want %v", c.busyFor, err, attempts, c.want)
			}
		}
	})
}
