package lease

import (
	"context"
	"sync"
)

// registry holds values that are slow to make, each made by the first caller
// that wants it. Unlike singleflight, it lets a waiter leave at its own deadline,
// and a maker that fails or ends its test passes the turn to the next.
type registry[V comparable] struct {
	mu    sync.Mutex
	slots map[string]*slot[V]
}

type slot[V comparable] struct {
	value V
	made  chan struct{} // closed when the maker has returned
}

func (r *registry[V]) get(ctx context.Context, key string, create func() (V, error)) (V, error) {
	var none V
	for {
		r.mu.Lock()
		s, found := r.slots[key]
		if !found {
			if r.slots == nil {
				r.slots = map[string]*slot[V]{}
			}
			s = &slot[V]{made: make(chan struct{})}
			r.slots[key] = s
		}
		r.mu.Unlock()
		if !found {
			return r.fill(key, s, create)
		}
		select {
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case <-s.made:
			if s.value != none {
				return s.value, nil
			}
		}
	}
}

func (r *registry[V]) fill(key string, s *slot[V], create func() (V, error)) (value V, err error) {
	defer func() {
		var none V
		r.mu.Lock()
		defer r.mu.Unlock()
		if err != nil || value == none {
			delete(r.slots, key)
		} else {
			s.value = value
		}
		close(s.made)
	}()
	return create()
}

// forget has the next caller make a new value, unless one has replaced old already.
func (r *registry[V]) forget(key string, old V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.slots[key]; s != nil && s.value == old {
		delete(r.slots, key)
	}
}
