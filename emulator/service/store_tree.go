package service

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/google/btree"
)

// An entry is an item of a tree. In a collection's tree by id, it holds the
// record. In the other trees it has only the record's id, so that replacing a
// record need not change those.
type entry struct {
	position
	id    string
	seq   uint64
	value any
}

// position is where an entry goes in a tree.
type position struct {
	key  string
	rank uint64 // orders entries with the same key
}

// tombstone is the value of an entry in tree.recent that marks a deletion from
// tree.base.
type tombstone struct{}

func (e *entry) isTombstone() bool {
	_, is := e.value.(tombstone)
	return is
}

func (e *entry) compare(p position) int {
	if order := strings.Compare(e.key, p.key); order != 0 {
		return order
	}
	return cmp.Compare(e.rank, p.rank)
}

// Less makes an entry a [btree.Item]. The library's generic tree would need a
// newer version of it than some users have.
func (e *entry) Less(than btree.Item) bool { return e.compare(than.(*entry).position) < 0 }

// A tree is an ordered set that never changes: a write returns another, which
// shares most of its memory.
//
// Each write to a copy-on-write B-tree copies the path from the root, which
// costs more as the tree grows. So the latest writes collect in a short sorted
// list, and move into the B-tree together, which copies the shared parts of
// their paths once. A record that is deleted before then never enters it.
// Without the list, BenchmarkCreate takes about 1.5 times the CPU at 10,000
// records.
type tree struct {
	recent []*entry // sorted; each overrides the entry of base that has the same position
	base   *btree.BTree
}

const (
	maxRecent  = 24
	baseDegree = 8
)

// emptyTree has no free list, because all emulators would share it.
var emptyTree = &tree{base: btree.NewWithFreeList(baseDegree, btree.NewFreeList(0))}

func (t *tree) searchRecent(p position) (int, bool) {
	return slices.BinarySearchFunc(t.recent, p, (*entry).compare)
}

func (t *tree) searchBase(p position) (found *entry) {
	if t.base.Len() > 0 { // saves allocating the search key
		found, _ = t.base.Get(&entry{position: p}).(*entry)
	}
	return found
}

func (t *tree) get(p position) *entry {
	if i, ok := t.searchRecent(p); ok {
		if t.recent[i].isTombstone() {
			return nil
		}
		return t.recent[i]
	}
	return t.searchBase(p)
}

// with returns a tree that has e, in place of any entry at the same position.
func (t *tree) with(e *entry) *tree { return t.edit(e.position, e) }

func (t *tree) without(p position) *tree {
	if _, recent := t.searchRecent(p); recent && t.searchBase(p) == nil {
		return t.edit(p, nil)
	}
	return t.edit(p, &entry{position: p, value: tombstone{}})
}

// edit returns a tree whose recent entry at a position is e, or absent if e is
// nil. It moves the recent entries into the base when there are too many.
func (t *tree) edit(at position, e *entry) *tree {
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
		if e.isTombstone() {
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
		probe := &entry{position: position{key: key}}
		start, _ := t.searchRecent(probe.position)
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
		more = recent[0].isTombstone() || yield(recent[0])
		recent = recent[1:]
	}
	walk(func(item btree.Item) bool {
		e := item.(*entry)
		for more && len(recent) > 0 {
			order := recent[0].compare(e.position) * direction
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
