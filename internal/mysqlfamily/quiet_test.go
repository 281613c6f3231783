package mysqlfamily

import (
	"errors"
	"testing"
)

// CountChanges and CommandCounts let a test on a real server see what is counted.
var CountChanges = countChanges

const CommandCounts = commandCounts

func TestOnlyOurOwnStatementsBetweenTwoReadingsAreExcused(t *testing.T) {
	t.Parallel()
	var q quietLog
	read := func(changes uint64) reading { return reading{changes, q.ended.Load(), q.begun.Load()} }
	expect := func(changes uint64, want bool) {
		t.Helper()
		if got := q.since("db", read(changes)); got != want {
			t.Errorf("at %d changes: quiet is %t, want %t", changes, got, want)
		}
	}
	expect(10, false) // never compared
	q.verified("db", read(0))
	expect(0, false) // a server that does not count
	q.verified("db", read(10))
	expect(10, true)
	expect(11, false)

	_ = q.excuse(2, func() error {
		expect(11, false) // ours, or a test's while ours has not begun
		return nil
	})
	expect(12, true)
	expect(13, false)

	_ = q.excuse(1, func() error {
		q.verified("db", read(13)) // which may already count it
		return nil
	})
	expect(14, false)

	q.verified("db", read(14))
	_ = q.excuse(1, func() error { return errors.New("cut off before it was sent") })
	expect(15, false)
}
