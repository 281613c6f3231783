package service

import (
	"time"
)

// Timer describes work that is due later on the namespace's clock. Unlike
// [Instance.AfterFunc], a pending timer is state: it rolls back with its
// transaction, and comes back with a checkout or a restore.
type Timer struct {
	name string
	fire func(tx *Tx, key string)
}

// NewTimer returns a timer to list in [Definition.Timers]. When a key is due,
// fire runs in a transaction whose Now is the time that it was due.
func NewTimer(name string, fire func(tx *Tx, key string)) *Timer { return &Timer{name, fire} }

// Set makes the key due after d, in place of any time that it had.
func (t *Timer) Set(tx *Tx, key string, d time.Duration) {
	pendingTimers.Put(tx, t.name+"/"+key, pendingTimer{Timer: t.name, Key: key, Due: tx.now.Add(d)})
}

// Cancel forgets the key, if it is pending.
func (t *Timer) Cancel(tx *Tx, key string) { pendingTimers.Delete(tx, t.name+"/"+key) }

// pendingTimer is the record of one key that is pending on a [Timer].
type pendingTimer struct {
	Timer string    `json:"timer"`
	Key   string    `json:"key"`
	Due   time.Time `json:"due"`
}

var (
	pendingTimers      = NewCollection[pendingTimer]("timers")
	pendingTimersByDue = pendingTimers.Index(func(a pendingTimer) []string {
		return []string{a.Due.UTC().Format("20060102150405.000000000")}
	})
)

func earliestTimer(tx *Tx) (first *entry) {
	tx.scan(&pendingTimers.c, pendingTimersByDue.tree, "", nil, func(e *entry) bool {
		first = e
		return false
	})
	return first
}

// scheduleTimersLocked keeps one clock timer set for the instance's earliest pending Timer key.
func (in *Instance) scheduleTimersLocked() {
	in.ns.clock.cancel(in.nextTimer)
	in.nextTimer = nil
	if first := earliestTimer(in.View()); first != nil {
		in.nextTimer = in.ns.clock.schedule(in, first.value.(pendingTimer).Due, in.fireEarliestTimer)
	}
}

// fireEarliestTimer fires the earliest pending key of any Timer, if it is due.
func (in *Instance) fireEarliestTimer() {
	in.ns.mu.Lock()
	defer in.ns.mu.Unlock()
	view := in.View()
	first := earliestTimer(view)
	if first == nil || first.value.(pendingTimer).Due.After(view.now) {
		in.scheduleTimersLocked() // a transaction or a change of the clock came first
		return
	}
	due := first.value.(pendingTimer)
	// The only error is that the instance has ended, and its timers with it.
	_, _ = in.updateLocked(due.Due, func(tx *Tx) error {
		pendingTimers.Delete(tx, first.id)
		for _, timer := range in.ns.rt.def.Timers {
			if timer.name == due.Timer {
				timer.fire(tx, due.Key)
			}
		}
		return nil
	})
}
