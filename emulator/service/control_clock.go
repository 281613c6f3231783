package service

import (
	"container/heap"
	"slices"
	"sync"
	"time"
)

// Clock is a reading of a namespace's clock.
type Clock struct {
	Now    time.Time
	Frozen bool

	// Offset is how far Now is ahead of real time.
	Offset time.Duration

	// AutoAdvance is the step that the clock takes before each vendor request.
	AutoAdvance time.Duration
}

// ClockChange changes a clock. Its fields apply in the order below, except that
// a Freeze of false applies after Advance. The zero value changes nothing.
type ClockChange struct {
	Reset       bool // back to real time, running
	Freeze      *bool
	Set         time.Time
	Advance     time.Duration // may be negative
	AutoAdvance *time.Duration
}

// clock is real time plus an offset, or a frozen instant. It has a goroutine
// only while timers are firing.
type clock struct {
	// changing is held while timers fire or the time is changed, so that an advance
	// returns only when all that is due has run. The lock order is changing,
	// namespace.mu, mu.
	changing sync.Mutex

	mu          sync.Mutex
	frozen      bool
	at          time.Time // the time, while the clock is frozen
	offset      time.Duration
	autoAdvance time.Duration
	timers      timerHeap
	scheduled   uint64
	realTimer   *time.Timer
	firing      bool // a timer's function is running
	rewinds     uint64
}

type clockTimer struct {
	owner *Instance
	due   time.Time
	order uint64
	fn    func()
	index int // in the heap, or -1
}

func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nowLocked()
}

func (c *clock) nowLocked() time.Time {
	if c.frozen {
		return c.at
	}
	return time.Now().Add(c.offset).UTC()
}

func (c *clock) setLocked(t time.Time) {
	if c.at = t.UTC(); !c.frozen {
		c.offset = time.Until(c.at)
	}
}

func (c *clock) freezeLocked(frozen bool) {
	if frozen != c.frozen {
		now := c.nowLocked()
		c.frozen = frozen
		c.setLocked(now)
	}
}

func (c *clock) read() Clock {
	c.mu.Lock()
	defer c.mu.Unlock()
	reading := Clock{Now: c.nowLocked(), Frozen: c.frozen, Offset: c.offset, AutoAdvance: c.autoAdvance}
	if c.frozen {
		reading.Offset = time.Until(c.at)
	}
	return reading
}

// rewind sets the clock to an earlier reading. It runs no timer itself.
func (c *clock) rewind(to Clock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rewinds++
	c.frozen, c.autoAdvance = to.Frozen, to.AutoAdvance
	c.setLocked(to.Now)
	c.setRealTimerLocked()
}

// The clock's limits. Within them, its distance from real time fits a
// time.Duration.
var (
	earliestTime = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)
	latestTime   = time.Date(2250, 1, 1, 0, 0, 0, 0, time.UTC)
)

func checkInstant(t time.Time) error {
	if t.Before(earliestTime) || t.After(latestTime) {
		return badRequest("the clock must stay between the years %d and %d", earliestTime.Year(), latestTime.Year())
	}
	return nil
}

func (c *clock) check(change ClockChange) error {
	if change.AutoAdvance != nil && *change.AutoAdvance < 0 {
		return badRequest("autoAdvance must not be negative")
	}
	from := change.Set
	if from.IsZero() {
		if from = c.now(); change.Reset {
			from = time.Now()
		}
	}
	if err := checkInstant(from); err != nil {
		return err
	}
	return checkInstant(from.Add(change.Advance))
}

// change applies a change that has passed check, and runs the timers that fall
// due on the way.
func (c *clock) change(change ClockChange) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if change.Reset {
		c.frozen, c.offset, c.autoAdvance = false, 0, 0
	}
	if change.Freeze != nil && *change.Freeze {
		c.freezeLocked(true)
	}
	target := change.Set
	if target.IsZero() {
		target = c.nowLocked()
	}
	target = target.Add(change.Advance)
	// A running clock may pass the target by itself while the timers fire.
	if c.fireLocked(target) && (!change.Set.IsZero() || change.Advance < 0 || target.After(c.nowLocked())) {
		c.setLocked(target)
	}
	if change.Freeze != nil {
		c.freezeLocked(*change.Freeze)
	}
	if change.AutoAdvance != nil {
		c.autoAdvance = *change.AutoAdvance
	}
	c.setRealTimerLocked()
}

// advance moves the clock forward by d, but not past latestTime. It is for
// virtual time and auto-advance, which have nobody to report an error to.
func (c *clock) advance(d time.Duration) {
	c.change(ClockChange{Advance: min(d, max(latestTime.Sub(c.now()), 0))})
}

// beforeRequest applies auto-advance and runs overdue timers. It is called before each
// vendor request, so that the request sees their effects.
func (c *clock) beforeRequest() {
	c.mu.Lock()
	step := c.autoAdvance
	due := c.firing || len(c.timers) > 0 && !c.timers[0].due.After(c.nowLocked())
	c.mu.Unlock()
	if step > 0 || due {
		c.advance(step)
	}
}

// fireLocked runs the timers due by target, each at its own time, including
// those that they set. It releases mu while each one runs. It reports false if
// a checkout has rewound the clock meanwhile; the caller must then not move it
// to target.
func (c *clock) fireLocked(target time.Time) bool {
	rewinds := c.rewinds
	for c.rewinds == rewinds && len(c.timers) > 0 && !c.timers[0].due.After(target) {
		timer := heap.Pop(&c.timers).(*clockTimer)
		if timer.due.After(c.nowLocked()) {
			c.setLocked(timer.due)
		}
		if timer.owner.ctx.Err() == nil {
			c.runUnlocked(timer.fn)
		}
	}
	return c.rewinds == rewinds
}

func (c *clock) runUnlocked(fn func()) {
	c.firing = true
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		c.firing = false
	}()
	fn()
}

// setRealTimerLocked sets a real timer for the moment when the earliest timer falls
// due.
func (c *clock) setRealTimerLocked() {
	if c.realTimer != nil {
		c.realTimer.Stop()
	}
	if len(c.timers) == 0 {
		return
	}
	switch wait := c.timers[0].due.Sub(c.nowLocked()); {
	case c.frozen && wait > 0:
	case c.realTimer == nil:
		c.realTimer = time.AfterFunc(wait, func() { c.change(ClockChange{}) })
	default:
		c.realTimer.Reset(wait)
	}
}

func (c *clock) schedule(owner *Instance, due time.Time, fn func()) *clockTimer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if owner.ctx.Err() != nil {
		return nil
	}
	c.scheduled++
	timer := &clockTimer{owner: owner, due: due, order: c.scheduled, fn: fn}
	heap.Push(&c.timers, timer)
	c.setRealTimerLocked()
	return timer
}

func (c *clock) cancel(timer *clockTimer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if timer != nil && timer.index >= 0 {
		heap.Remove(&c.timers, timer.index)
		c.setRealTimerLocked()
	}
}

func (c *clock) cancelAll(owner *Instance) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, timer := range slices.Clone(c.timers) {
		if timer.owner == owner {
			heap.Remove(&c.timers, timer.index)
		}
	}
	c.setRealTimerLocked()
}

// timerHeap orders timers by when they are due, and then by when they were set.
type timerHeap []*clockTimer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	if !h[i].due.Equal(h[j].due) {
		return h[i].due.Before(h[j].due)
	}
	return h[i].order < h[j].order
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	timer := x.(*clockTimer)
	timer.index = len(*h)
	*h = append(*h, timer)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	timer := (*h)[last]
	(*h)[last], timer.index = nil, -1
	*h = (*h)[:last]
	return timer
}

// Clock reads the namespace's clock.
func (a *Admin) Clock() Clock { return a.namespace().clock.read() }

// SetClock changes the namespace's clock. The timers that fall due run, in
// order, before it returns.
func (a *Admin) SetClock(change ClockChange) error {
	return a.SetControls(Controls{Clock: &change})
}

// Advance is SetClock with only an advance.
func (a *Admin) Advance(d time.Duration) error { return a.SetClock(ClockChange{Advance: d}) }
