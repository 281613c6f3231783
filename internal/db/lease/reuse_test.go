package lease_test

import (
	"testing"
	"time"
)

func TestTheNextProcessRecyclesWhatAnEarlierOneLeft(t *testing.T) {
	inProcess(t, recycling, func(t *testing.T, first *process) {
		unwanted, used := first.acquire(schemaB), first.acquire(schemaA)
		time.Sleep(idleLimit) // the pools fill
		first.locked(func() { first.slow = map[string]time.Duration{"Recycle": time.Hour} })
		first.release(unwanted, used)
		first.die()

		next := first.newProcess("next run")
		defer next.awaitIdle()
		calls := map[string]int{}
		next.locked(func() {
			next.slow = nil
			next.inject = func(_ int, op string) fault {
				calls[op]++
				return noFault
			}
		})
		l := next.acquire(schemaA) // adopts the one spare, and wants another
		time.Sleep(idleLimit)
		next.locked(func() {
			if calls["Recycle"] != 1 || calls["Clone"] != 0 {
				t.Errorf("got the calls %v, want one Recycle and no Clone", calls)
			}
		})
		if exists(unwanted) || exists(used) {
			t.Error("a used database is still there")
		}
		next.release(l)
	})
}
