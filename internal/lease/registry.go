package lease

import (
	"context"
	"fmt"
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

// claim returns the value under key, or else settle: the caller then makes the
// value, and must pass it to settle, or the zero value if it could not.
func (r *registry[V]) claim(ctx context.Context, key string) (value V, settle func(V), err error) {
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
			return none, func(value V) {
				r.mu.Lock()
				defer r.mu.Unlock()
				if s.value = value; value == none {
					delete(r.slots, key)
				}
				close(s.made)
			}, nil
		}
		select {
		case <-ctx.Done():
			return none, nil, fmt.Errorf("waiting for another test to prepare the server or the template: %w", context.Cause(ctx))
		case <-s.made:
			if s.value != none {
				return s.value, nil, nil
			}
		}
	}
}

// get is claim for a create that returns the zero value with any error, or ends the test.
func (r *registry[V]) get(ctx context.Context, key string, create func() (V, error)) (V, error) {
	value, settle, err := r.claim(ctx, key)
	if settle != nil {
		defer func() { settle(value) }()
		value, err = create()
	}
	return value, err
}

// forget has the next caller make a new value, unless one has replaced old already.
func (r *registry[V]) forget(key string, old V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.slots[key]; s != nil && s.value == old {
		delete(r.slots, key)
	}
}
