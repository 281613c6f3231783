package service

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"sync"
	"syscall"
)

// memory keeps the whole runtime within [Limits.MaxMemoryBytes].
//
// States share most of their memory, so what one of them costs depends on all
// the others. A commit therefore only adds an estimate of what it wrote. When
// the estimates reach the limit, or have grown by the share of the automatic
// checkpoints, everything is measured and the checkpoints that do not fit are
// dropped. The pinned memory is what cannot be dropped: the present state and
// the head of each branch, and the snapshots.
type memory struct {
	rt    *Runtime
	limit int64

	// mu guards the fields below, and each namespace's checkpoints. A namespace's
	// branches and snapshots, and an instance's head, are written under both mu
	// and the namespace's lock, and may be read under either. Take mu last.
	mu       sync.Mutex
	pinned   int64 // as last measured
	history  int64 // what checkpoints added to that
	grown    int64 // the estimates since then
	reserved int64 // by requests in progress

	// Measuring is slow. These let a full emulator refuse further writes without
	// measuring again, until something changes.
	unchanged bool  // nothing has changed since pinned was measured
	refused   int64 // the size of a write that did not fit, or 0
}

// Automatic checkpoints may take 1/historyShare of the limit.
const historyShare = 16

// A write is a new state that must fit the memory limit before it is stored.
type write struct {
	state    *state
	replaces *Instance // whose state it becomes, or nil
	newHead  bool      // it also becomes that instance's head
	growth   int64     // an estimate
	limited  bool      // it may be refused
	headroom int64     // what must then stay free
}

func (m *memory) errFull() error {
	return Errorf(http.StatusInsufficientStorage, "%w: the emulator's memory limit of %v is reached; "+
		"remove what is no longer needed, or raise --max-memory (Limits.MaxMemoryBytes)", syscall.ENOSPC, byteSize(m.limit))
}

// change runs fn, which changes what a namespace keeps, under the lock.
func (m *memory) change(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unchanged, m.refused = false, 0
	fn()
}

// admit makes room for a write and calls store under the lock. If it refuses the
// write, it has dropped nothing.
func (m *memory) admit(w write, store func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	need := w.growth + w.headroom
	full := w.limited && m.pinned+m.history+m.grown+need > m.limit
	switch {
	case full && m.refused > 0 && need >= m.refused:
		return m.errFull()
	case full || m.grown+w.growth > m.limit/historyShare:
		namespaces, meter := m.measurePinned(w)
		if w.limited && meter.total+w.headroom > m.limit {
			m.refused = need
			return m.errFull()
		}
		m.pinned, m.grown = meter.total, 0
		m.history = m.trimHistory(namespaces, meter, m.limit-m.pinned-w.headroom)
	default:
		m.grown += w.growth
	}
	m.unchanged, m.refused = false, 0
	store()
	return nil
}

// reserve sets aside memory that a request needs for a while. It drops no
// checkpoint, because the request may yet be refused.
func (m *memory) reserve(size int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pinned+m.grown+m.reserved+size > m.limit && !m.unchanged {
		_, meter := m.measurePinned(write{})
		// What is no longer pinned may still be in checkpoints.
		m.history = max(m.pinned+m.history+m.grown-meter.total, 0)
		m.pinned, m.grown, m.unchanged = meter.total, 0, true
	}
	if m.pinned+m.grown+m.reserved+size > m.limit {
		return m.errFull()
	}
	m.reserved += size
	return nil
}

func (m *memory) release(size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reserved -= size
}

// measurePinned measures the pinned memory as it will be after w.
func (m *memory) measurePinned(w write) ([]*namespace, *meter) {
	m.rt.mu.RLock()
	namespaces := slices.Collect(maps.Values(m.rt.namespaces))
	m.rt.mu.RUnlock()
	slices.SortFunc(namespaces, func(a, b *namespace) int { return cmp.Compare(a.name, b.name) })
	meter, layout := newMeter(), m.rt.layout
	if w.state != nil {
		meter.state(layout, w.state)
	}
	for _, ns := range namespaces {
		for _, in := range ns.branches {
			if in != w.replaces {
				meter.state(layout, in.state.Load())
			}
			if in != w.replaces || !w.newHead {
				meter.state(layout, in.head.state)
			}
		}
		for _, s := range ns.snapshots {
			meter.state(layout, s.state)
		}
	}
	return namespaces, meter
}

// trimHistory drops the checkpoints that do not fit in room, the automatic ones
// first, and returns what the others take.
func (m *memory) trimHistory(namespaces []*namespace, meter *meter, room int64) int64 {
	manual, dropped := m.keepNewest(namespaces, meter, room, true)
	if dropped {
		// The meter has counted the dropped ones, so it would understate what shares
		// memory with them.
		for _, ns := range namespaces {
			ns.checkpoints = slices.DeleteFunc(ns.checkpoints, func(cp *checkpoint) bool { return !cp.manual })
		}
		return manual
	}
	// If they took all the room, the next write would have to measure again.
	automatic, _ := m.keepNewest(namespaces, meter, min((room-manual)/2, m.limit/historyShare), false)
	return manual + automatic
}

// keepNewest keeps the newest manual or automatic checkpoints that fit in room.
// Each namespace gets an equal share, and what it leaves goes to the others, so
// a namespace with large files cannot push out the others' checkpoints.
func (m *memory) keepNewest(namespaces []*namespace, meter *meter, room int64, manual bool) (kept int64, dropped bool) {
	type history struct {
		ns    *namespace
		costs map[*checkpoint]int64 // of each one together with all newer ones
		total int64
	}
	var histories []history
	for _, ns := range namespaces {
		h := history{ns: ns, costs: map[*checkpoint]int64{}}
		for _, cp := range slices.Backward(ns.checkpoints) {
			if cp.manual == manual {
				h.total += meter.state(m.rt.layout, cp.state)
				h.costs[cp] = h.total
			}
		}
		histories = append(histories, h)
	}
	slices.SortStableFunc(histories, func(a, b history) int { return cmp.Compare(a.total, b.total) })
	for i, h := range histories {
		share, taken := max(room-kept, 0)/int64(len(histories)-i), int64(0)
		h.ns.checkpoints = slices.DeleteFunc(h.ns.checkpoints, func(cp *checkpoint) bool {
			if h.costs[cp] > share {
				return true
			}
			taken = max(taken, h.costs[cp])
			return false
		})
		kept, dropped = kept+taken, dropped || h.total > share
	}
	return kept, dropped
}
