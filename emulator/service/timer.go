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
	alarms.Put(tx, t.name+"/"+key, alarm{Timer: t.name, Key: key, Due: tx.now.Add(d)})
}

// Cancel forgets the key, if it is pending.
func (t *Timer) Cancel(tx *Tx, key string) { alarms.Delete(tx, t.name+"/"+key) }

type alarm struct {
	Timer string    `json:"timer"`
	Key   string    `json:"key"`
	Due   time.Time `json:"due"`
}

var (
	alarms      = NewCollection[alarm]("timers")
	alarmsByDue = alarms.Index(func(a alarm) []string {
		return []string{a.Due.UTC().Format("20060102150405.000000000")}
	})
)

func firstAlarm(tx *Tx) (first *entry) {
	tx.scan(&alarms.c, alarmsByDue.tree, "", nil, func(e *entry) bool {
		first = e
		return false
	})
	return first
}

// armLocked keeps one clock timer set for the instance's earliest alarm.
func (in *Instance) armLocked() {
	in.ns.clock.cancel(in.alarm)
	in.alarm = nil
	if first := firstAlarm(in.View()); first != nil {
		in.alarm = in.ns.clock.schedule(in, first.value.(alarm).Due, in.ring)
	}
}

func (in *Instance) ring() {
	in.ns.mu.Lock()
	defer in.ns.mu.Unlock()
	view := in.View()
	first := firstAlarm(view)
	if first == nil || first.value.(alarm).Due.After(view.now) {
		in.armLocked() // a transaction or a change of the clock got in between
		return
	}
	due := first.value.(alarm)
	// The only error is that the instance has ended, and its alarms with it.
	_, _ = in.updateLocked(due.Due, func(tx *Tx) error {
		alarms.Delete(tx, first.id)
		for _, timer := range in.ns.rt.def.Timers {
			if timer.name == due.Timer {
				timer.fire(tx, due.Key)
			}
		}
		return nil
	})
}
