// Package chain is an immutable, append-only list. Old versions stay valid and
// share their items with new ones, so a checkpoint of a log costs one pointer.
package chain

import (
	"encoding/json"
	"iter"
	"sync/atomic"
)

// Item is what a list holds. Weight is its size, in the unit of the limit that
// Append is given.
type Item interface{ Weight() int }

// List is a sequence of items, numbered from 1. The zero value is empty.
type List[T Item] struct{ last *link[T] }

type link[T Item] struct {
	prev   *link[T]
	number int
	weight int // of this item and all before it
	item   T

	segment  *segment
	extended atomic.Bool // something has been appended to it
}

// A segment is a run of links without a fork. A second append to the same link, as
// after a checkout, begins a new segment.
type segment struct {
	parent *segment
	before int // the weight of the links before it
}

// Append returns the list with item at its end. A list that outgrows limit
// forgets its older half; the numbers of the remaining items stay.
func (l List[T]) Append(item T, limit int) List[T] {
	l = l.push(item, l.End()+1)
	if l.last.weight <= limit {
		return l
	}
	first := l.last
	for first.prev != nil && l.last.weight-first.prev.weight < limit/2 {
		first = first.prev
	}
	var kept List[T]
	for i, item := range l.After(first.number - 1) {
		kept = kept.push(item, first.number+i)
	}
	return kept
}

func (l List[T]) push(item T, number int) List[T] {
	next := &link[T]{prev: l.last, number: number, weight: item.Weight(), item: item}
	if l.last == nil {
		next.segment = &segment{}
		return List[T]{next}
	}
	next.weight, next.segment = next.weight+l.last.weight, l.last.segment
	if l.last.extended.Swap(true) {
		next.segment = &segment{l.last.segment, l.last.weight}
	}
	return List[T]{next}
}

// Segments yields a key and a weight for each part of the list. Where two lists
// have a part with the same key, the heavier one contains the other.
func (l List[T]) Segments() iter.Seq2[any, int64] {
	return func(yield func(any, int64) bool) {
		if l.last == nil {
			return
		}
		for s, end := l.last.segment, l.last.weight; s != nil; s, end = s.parent, s.before {
			if !yield(s, int64(end-s.before)) {
				return
			}
		}
	}
}

// End returns the number of the last item, or 0.
func (l List[T]) End() int {
	if l.last == nil {
		return 0
	}
	return l.last.number
}

// After returns the items whose number is above n, oldest first.
func (l List[T]) After(n int) []T {
	count := 0
	for at := l.last; at != nil && at.number > n; at = at.prev {
		count++
	}
	items := make([]T, count)
	for at := l.last; count > 0; at = at.prev {
		count--
		items[count] = at.item
	}
	return items
}

// MarshalJSON writes the items as an array.
func (l List[T]) MarshalJSON() ([]byte, error) { return json.Marshal(l.After(0)) }

// UnmarshalJSON reads an array of items.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	var items []T
	if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	*l = List[T]{}
	for i, item := range items {
		*l = l.push(item, i+1)
	}
	return nil
}
