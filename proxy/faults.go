package proxy

import (
	"context"
	"fmt"
	"time"
)

// Direction chooses which bytes a fault applies to.
type Direction int

// The directions of a connection.
const (
	Upstream   Direction = 1 << iota // from the client to the target
	Downstream                       // from the target to the client
	Both       = Upstream | Downstream
)

// faults are the faults of one direction. Flows read them without a lock, so a
// control stores a new value and never edits the current one.
type faults struct {
	stalled  bool
	delay    time.Duration
	rate     int64  // bytes a second; 0 is unlimited
	cutAfter *int64 // each call of CutAfter stores a new pointer, which tells flows to restart their count
	replaced chan struct{}
}

func (f *faults) healthy() bool {
	return !f.stalled && f.delay == 0 && f.rate == 0 && f.cutAfter == nil
}

// Stall holds back all bytes, and a connection's end, until [Proxy.Heal].
// Connections stay open and new ones are accepted, as with a frozen server.
// Nothing is lost.
func (p *Proxy) Stall(ctx context.Context, d Direction) error {
	return p.setFault(ctx, d, func(f *faults) { f.stalled = true })
}

// Delay makes each byte arrive that much later. It adds latency and does not
// limit the rate: the delays of successive writes overlap. Zero removes the
// delay.
func (p *Proxy) Delay(ctx context.Context, d Direction, delay time.Duration) error {
	if delay < 0 {
		return fmt.Errorf("proxy: the delay %v is negative", delay)
	}
	return p.setFault(ctx, d, func(f *faults) { f.delay = delay })
}

// Throttle limits each connection to a rate. Zero removes the limit.
func (p *Proxy) Throttle(ctx context.Context, d Direction, bytesPerSecond int64) error {
	if bytesPerSecond < 0 {
		return fmt.Errorf("proxy: the rate %d is negative", bytesPerSecond)
	}
	return p.setFault(ctx, d, func(f *faults) { f.rate = bytesPerSecond })
}

// CutAfter cuts each connection, present or new, once n more bytes have passed
// in a direction, until [Proxy.Heal]. The directions count separately. With
// zero, the first byte cuts the connection and does not pass.
func (p *Proxy) CutAfter(ctx context.Context, d Direction, n int64) error {
	if n < 0 {
		return fmt.Errorf("proxy: the byte count %d is negative", n)
	}
	return p.setFault(ctx, d, func(f *faults) { f.cutAfter = &n })
}

func (p *Proxy) setFault(ctx context.Context, d Direction, change func(*faults)) error {
	if d < Upstream || d > Both {
		return fmt.Errorf("proxy: the direction is %d, want Upstream, Downstream or Both", d)
	}
	return p.control(ctx, func() error {
		p.editFaults(d, change)
		return nil
	})
}

func (p *Proxy) editFaults(d Direction, change func(*faults)) {
	for i, one := range []Direction{Upstream, Downstream} {
		if d&one == 0 {
			continue
		}
		next := *p.faults[i].Load()
		change(&next)
		next.replaced = make(chan struct{})
		close(p.faults[i].Swap(&next).replaced)
	}
}
