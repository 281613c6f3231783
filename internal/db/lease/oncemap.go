package lease

import (
	"context"
	"fmt"
	"sync"
)

// onceMap holds values that are slow to make, each made by the first caller that
// wants it. Unlike singleflight, it lets a waiter leave at its own deadline, and if
// the maker fails or ends its test, the next waiter becomes the maker.
type onceMap[V comparable] struct {
	mu    sync.Mutex
	slots map[string]*slot[V]
}

type slot[V comparable] struct {
	value V
	made  chan struct{} // closed when the maker has returned
}

// get returns the value under key, which it makes by create if there is none.
// With an error, create must return the zero value.
func (m *onceMap[V]) get(ctx context.Context, key string, create func() (V, error)) (value V, err error) {
	var none V
	for {
		s, isNew := m.slotFor(key)
		if isNew {
			defer func() {
				m.mu.Lock()
				defer m.mu.Unlock()
				if s.value = value; value == none {
					delete(m.slots, key)
				}
				close(s.made)
			}()
			return create()
		}
		select {
		case <-ctx.Done():
			return none, fmt.Errorf("waiting for another test to prepare the server or the template: %w", context.Cause(ctx))
		case <-s.made:
			if s.value != none {
				return s.value, nil
			}
		}
	}
}

func (m *onceMap[V]) slotFor(key string) (s *slot[V], isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s = m.slots[key]; s != nil {
		return s, false
	}
	if m.slots == nil {
		m.slots = map[string]*slot[V]{}
	}
	s = &slot[V]{made: make(chan struct{})}
	m.slots[key] = s
	return s, true
}

// forget removes old, so that the next caller makes a new value. It does nothing
// if key already has another value.
func (m *onceMap[V]) forget(key string, old V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.slots[key]; s != nil && s.value == old {
		delete(m.slots, key)
	}
}
