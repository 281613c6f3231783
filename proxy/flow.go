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
	// queueLength is how many reads may wait in the queue under a delay.
	queueLength = 1024
	// throttleWritesPerSecond is how many writes a second a throttle spreads its bytes
	// over.
	throttleWritesPerSecond = 50
)

// flow relays one direction of a link. It checks the faults after each read and
// before the write, so a control applies to every byte that is sent after it.
// With no faults, it writes the bytes at once. Otherwise it queues them for a
// second goroutine, which starts at the first fault and applies the faults.
type flow struct {
	link     *link
	from, to *net.TCPConn
	faults   *atomic.Pointer[faults]

	queue     chan queuedRead
	queueDone chan struct{}
	queued    atomic.Int32

	// Only the queue's goroutine uses these.
	cutAfter       *int64 // the CutAfter limit that sentSinceLimit counts towards
	sentSinceLimit int64
	lastWriteDue   time.Time // when the throttle allowed the previous write
}

// queuedRead is the result of one read: some bytes, or the error that ended the
// direction.
type queuedRead struct {
	data      []byte
	end       error
	arrived   time.Time
	delivered chan struct{}
}

func (f *flow) run() {
	var draining sync.WaitGroup
	buffer := newRelayBuffer(f.from, f.to)
	defer func() {
		buffer.release()
		if f.queue != nil {
			close(f.queue)
			draining.Wait()
		}
	}()
	for {
		end := buffer.fill()
		current := f.faults.Load()
		if current.healthy() && f.queued.Load() == 0 {
			if end != nil {
				f.finish(end)
				return
			}
			// If the write fails, end only this direction. The other one must still deliver
			// what the peer sent before it closed.
			if buffer.forward() != nil {
				return
			}
			continue
		}

		if f.queue == nil {
			f.queue, f.queueDone = make(chan queuedRead, queueLength), make(chan struct{})
			draining.Go(f.drainQueue)
		}
		next := queuedRead{end: end, arrived: time.Now(), delivered: make(chan struct{})}
		if end == nil {
			next.data, next.end = buffer.take()
		}
		if !f.enqueue(next, current) || next.end != nil {
			return
		}
	}
}

// enqueue queues a read, and reports whether the direction can carry more. Under a
// delay it returns at once, so that the delays of successive reads overlap.
// Under any other fault it waits for the delivery, so that the sender is slowed
// down too.
func (f *flow) enqueue(next queuedRead, current *faults) bool {
	f.queued.Add(1)
	select {
	case f.queue <- next:
	case <-f.queueDone:
		return false
	}
	if current.delay > 0 && !current.stalled {
		return true
	}
	select {
	case <-next.delivered:
		return true
	case <-f.queueDone:
		return false
	}
}

func (f *flow) drainQueue() {
	defer close(f.queueDone)
	for next := range f.queue {
		if !f.deliver(next) {
			// Nothing more can be written, so interrupt the read in run.
			_ = f.from.SetReadDeadline(time.Unix(1, 0))
			return
		}
		f.queued.Add(-1)
		close(next.delivered)
	}
}

// deliver writes one queued read as the faults allow, and looks at them again
// whenever they change. It reports whether the direction can carry more.
func (f *flow) deliver(next queuedRead) bool {
	for data := next.data; len(data) > 0 || next.end != nil; {
		current := f.faults.Load()
		n := f.allowance(current, int64(len(data)))
		due := next.arrived.Add(current.delay)
		if current.rate > 0 {
			due = f.throttleDue(due, n, current.rate)
		}
		if !f.await(current, due) {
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
		data, f.sentSinceLimit, f.lastWriteDue = data[n:], f.sentSinceLimit+n, due
		if current.cutAfter != nil && f.sentSinceLimit == *current.cutAfter {
			f.link.end(cut)
			return false
		}
	}
	return true
}

// allowance returns how many of n bytes may go in one write.
func (f *flow) allowance(current *faults, n int64) int64 {
	if current.cutAfter != f.cutAfter {
		f.cutAfter, f.sentSinceLimit = current.cutAfter, 0
	}
	if current.cutAfter != nil {
		n = min(n, *current.cutAfter-f.sentSinceLimit)
	}
	if current.rate > 0 {
		n = min(n, max(current.rate/throttleWritesPerSecond, 1))
	}
	return n
}

// throttleDue returns when n bytes may be written at this rate, which is not
// before ready. It counts from the time that the previous write was due, so
// that late timers do not lower the rate. After a pause it counts from now, so
// that the pause is not followed by a burst.
func (f *flow) throttleDue(ready time.Time, n, rate int64) time.Time {
	const slack = time.Second / throttleWritesPerSecond
	start := f.lastWriteDue
	if time.Since(start) > slack {
		start = time.Now()
	}
	if due := start.Add(time.Duration(n * int64(time.Second) / rate)); due.After(ready) {
		return due
	}
	return ready
}

// await waits until due, or for ever if the direction is stalled. It returns
// false if the faults change or the link ends first.
func (f *flow) await(current *faults, due time.Time) bool {
	var timer <-chan time.Time
	if !current.stalled {
		wait := time.Until(due)
		if wait <= 0 {
			return true
		}
		timer = time.After(wait)
	}
	select {
	case <-timer:
		return true
	case <-current.replaced:
	case <-f.link.ctx.Done():
	}
	return false
}

// finish ends the direction as the sender did: with a half-close or a reset.
func (f *flow) finish(end error) {
	if errors.Is(end, io.EOF) {
		_ = f.to.CloseWrite() // fails if the peer has gone
		return
	}
	f.link.end(reset)
}
