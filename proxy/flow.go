package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// laneLength bounds the reads that a delay keeps in flight.
	laneLength = 1024
	// slicesPerSecond is how finely a throttle spreads its bytes.
	slicesPerSecond = 50
)

// flow is one direction of a link. It looks at the faults between reading and
// writing, so that no byte written after a control can slip past it. Healthy
// bytes go straight on; the others take the slow lane, a goroutine that starts
// at the first fault.
type flow struct {
	link     *link
	from, to *net.TCPConn
	faults   *atomic.Pointer[faults]

	lane     chan parcel
	laneOver chan struct{}
	inLane   atomic.Int32

	// The slow lane's own.
	cutAfter *int64 // the limit that passed counts towards
	passed   int64
	paidTill time.Time // when the throttle let the previous slice go
}

// parcel is the result of one read: bytes, or the end of the direction.
type parcel struct {
	data      []byte
	end       error
	arrived   time.Time
	delivered chan struct{}
}

func (f *flow) run() {
	var slow sync.WaitGroup
	held := newHold(f.from, f.to)
	defer func() {
		held.release()
		if f.lane != nil {
			close(f.lane)
			slow.Wait()
		}
	}()
	for {
		end := held.fill()
		now := f.faults.Load()
		if now.healthy() && f.inLane.Load() == 0 {
			if end != nil {
				f.finish(end)
				return
			}
			// After a failed write, the other direction still delivers what
			// the peer said before it went.
			if held.forward() != nil {
				return
			}
			continue
		}

		if f.lane == nil {
			f.lane, f.laneOver = make(chan parcel, laneLength), make(chan struct{})
			slow.Go(f.runLane)
		}
		next := parcel{end: end, arrived: time.Now(), delivered: make(chan struct{})}
		if end == nil {
			next.data, next.end = held.take()
		}
		if !f.send(next, now) || next.end != nil {
			return
		}
	}
}

// send puts a parcel in the slow lane. Only a delay reads on meanwhile: with any
// other fault the sender should feel the pressure.
func (f *flow) send(next parcel, now *faults) bool {
	f.inLane.Add(1)
	select {
	case f.lane <- next:
	case <-f.laneOver:
		return false
	}
	if now.delay > 0 && !now.stalled {
		return true
	}
	select {
	case <-next.delivered:
		return true
	case <-f.laneOver:
		return false
	}
}

func (f *flow) runLane() {
	defer close(f.laneOver)
	for next := range f.lane {
		if !f.deliver(next) {
			// Nothing more can be written, so stop waiting for more to write.
			_ = f.from.SetReadDeadline(time.Unix(1, 0))
			return
		}
		f.inLane.Add(-1)
		close(next.delivered)
	}
}

// deliver passes a parcel on as the faults allow, and starts over whenever they
// change. It reports whether the direction can carry more.
func (f *flow) deliver(next parcel) bool {
	for data := next.data; len(data) > 0 || next.end != nil; {
		now := f.faults.Load()
		n := f.allowance(now, int64(len(data)))
		due := next.arrived.Add(now.delay)
		if now.rate > 0 {
			due = f.throttled(due, n, now.rate)
		}
		if !f.await(now, due) {
			if f.link.ctx.Err() != nil {
				return false
			}
			continue
		}
		if next.end != nil {
			f.finish(next.end)
			return false
		}
		if _, err := f.to.Write(data[:n]); err != nil {
			return false
		}
		data, f.passed, f.paidTill = data[n:], f.passed+n, due
		if now.cutAfter != nil && f.passed == *now.cutAfter {
			f.link.end(cut)
			return false
		}
	}
	return true
}

// allowance returns how many of n bytes may go in one write.
func (f *flow) allowance(now *faults, n int64) int64 {
	if now.cutAfter != f.cutAfter {
		f.cutAfter, f.passed = now.cutAfter, 0
	}
	if now.cutAfter != nil {
		n = min(n, *now.cutAfter-f.passed)
	}
	if now.rate > 0 {
		n = min(n, max(now.rate/slicesPerSecond, 1))
	}
	return n
}

// throttled returns when n bytes that are ready at the given time have been
// paid for. Up to a slice's worth of lateness is made up, so that the timer's
// error does not lower the rate, and a pause earns no burst.
func (f *flow) throttled(ready time.Time, n, rate int64) time.Time {
	const slack = time.Second / slicesPerSecond
	start := f.paidTill
	if time.Since(start) > slack {
		start = time.Now()
	}
	if paid := start.Add(time.Duration(n * int64(time.Second) / rate)); paid.After(ready) {
		return paid
	}
	return ready
}

// await reports whether due came with the faults unchanged and the link alive.
func (f *flow) await(now *faults, due time.Time) bool {
	var ring <-chan time.Time
	if !now.stalled {
		wait := time.Until(due)
		if wait <= 0 {
			return true
		}
		ring = time.After(wait)
	}
	select {
	case <-ring:
		return true
	case <-now.replaced:
	case <-f.link.ctx.Done():
	}
	return false
}

// finish passes on the way that the sender ended: a half-close or a reset.
func (f *flow) finish(end error) {
	if errors.Is(end, io.EOF) {
		_ = f.to.CloseWrite() // fails if the peer has gone
		return
	}
	f.link.end(reset)
}
