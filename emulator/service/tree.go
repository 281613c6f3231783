package service

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/google/btree"
)

// An entry is a record in a collection's tree of ids. In its other trees it
// only names the record, so that an update leaves those alone.
type entry struct {
	place
	id    string
	seq   uint64
	value any
}

// place is where an entry goes in a tree.
type place struct {
	key  string
	rank uint64 // orders entries with the same key
}

// erased is the value of an entry that hides one in a tree's base.
type erased struct{}

func (e *entry) erased() bool {
	_, is := e.value.(erased)
	return is
}

func (e *entry) compare(p place) int {
	if order := strings.Compare(e.key, p.key); order != 0 {
		return order
	}
	return cmp.Compare(e.rank, p.rank)
}

// Less makes an entry a [btree.Item]. The library's generic tree would need a
// newer version of it than some users have.
func (e *entry) Less(than btree.Item) bool { return e.compare(than.(*entry).place) < 0 }

// A tree is an ordered set that never changes: a write returns another, which
// shares most of its memory.
//
// A write to a copy-on-write B-tree copies a path from the root, which grows
// with the tree. So the latest writes gather in a short list in front of it, and
// enter it together, sharing their copies. A record that is gone by then never
// enters.
type tree struct {
	recent []*entry // sorted; these win over the base
	base   *btree.BTree
}

const (
	maxRecent  = 24
	baseDegree = 8
)

// emptyTree keeps no free nodes, which all emulators would share.
var emptyTree = &tree{base: btree.NewWithFreeList(baseDegree, btree.NewFreeList(0))}

func (t *tree) searchRecent(p place) (int, bool) {
	return slices.BinarySearchFunc(t.recent, p, (*entry).compare)
}

func (t *tree) searchBase(p place) (found *entry) {
	if t.base.Len() > 0 { // which saves a small tree the allocation
		found, _ = t.base.Get(&entry{place: p}).(*entry)
	}
	return found
}

func (t *tree) get(p place) *entry {
	if i, ok := t.searchRecent(p); ok {
		if t.recent[i].erased() {
			return nil
		}
		return t.recent[i]
	}
	return t.searchBase(p)
}

// with adds an entry, or replaces the one in its place.
func (t *tree) with(e *entry) *tree { return t.edit(e.place, e) }

func (t *tree) without(p place) *tree {
	if _, recent := t.searchRecent(p); recent && t.searchBase(p) == nil {
		return t.edit(p, nil)
	}
	return t.edit(p, &entry{place: p, value: erased{}})
}

// edit puts e, or nothing, in a place among the recent entries.
func (t *tree) edit(at place, e *entry) *tree {
	i, found := t.searchRecent(at)
	next := &tree{recent: append(make([]*entry, 0, len(t.recent)+1), t.recent[:i]...), base: t.base}
	if e != nil {
		next.recent = append(next.recent, e)
	}
	if found {
		i++
	}
	if next.recent = append(next.recent, t.recent[i:]...); len(next.recent) <= maxRecent {
		return next
	}
	private := *t.base // Clone writes to its receiver, which others are reading
	next.base = private.Clone()
	for _, e := range next.recent {
		if e.erased() {
			next.base.Delete(e)
		} else {
			next.base.ReplaceOrInsert(e)
		}
	}
	next.recent = nil
	return next
}

// from yields the entries in order, starting at a key.
func (t *tree) from(key string) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		probe := &entry{place: place{key: key}}
		start, _ := t.searchRecent(probe.place)
		merge(t.recent[start:], +1, func(visit btree.ItemIterator) { t.base.AscendGreaterOrEqual(probe, visit) }, yield)
	}
}

// backward yields all the entries, from the last.
func (t *tree) backward(yield func(*entry) bool) {
	recent := slices.Clone(t.recent)
	slices.Reverse(recent)
	merge(recent, -1, t.base.Descend, yield)
}

// merge interleaves recent entries with a walk of the base in the same direction.
func merge(recent []*entry, direction int, walk func(btree.ItemIterator), yield func(*entry) bool) {
	more := true
	emitRecent := func() {
		more = recent[0].erased() || yield(recent[0])
		recent = recent[1:]
	}
	walk(func(item btree.Item) bool {
		e := item.(*entry)
		for more && len(recent) > 0 {
			order := recent[0].compare(e.place) * direction
			if order > 0 {
				break
			}
			if emitRecent(); order == 0 {
				return more
			}
		}
		more = more && yield(e)
		return more
	})
	for more && len(recent) > 0 {
		emitRecent()
	}
}
