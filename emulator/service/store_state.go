package service

import (
	"fmt"
	"slices"
)

// A state is all the records of one branch. It never changes once it is
// committed: a transaction makes a new one, which shares the trees that it did
// not touch. So a checkpoint is only a pointer, a rollback has nothing to undo,
// and readers take no lock.
type state struct {
	trees  []*tree // layout says which belong to which collection
	counts []int   // of each collection's records, in the layout's order
	seq    uint64  // records added so far
	ids    uint64  // ids that NewID has returned so far
}

// The trees of one collection, from its offset in the layout.
const (
	treeByID = iota
	treeBySeq
	treeFirstIndex
)

// layout says where each collection's trees and count are in a state.
type layout struct {
	collections []*collection
	slots       map[*collection]slot
	trees       int
}

// slot is where a collection has its count and its first tree.
type slot struct{ count, tree int }

func newLayout(listed []AnyCollection) (*layout, error) {
	l := &layout{slots: map[*collection]slot{}}
	for _, item := range append(slices.Clip(listed), pendingTimers) {
		c := item.untyped()
		if l.named(c.name) != nil {
			return nil, fmt.Errorf("two collections are named %q", c.name)
		}
		l.slots[c] = slot{len(l.collections), l.trees}
		l.collections = append(l.collections, c)
		l.trees += treeFirstIndex + len(c.indexes)
	}
	return l, nil
}

func (l *layout) named(name string) *collection {
	for _, c := range l.collections {
		if c.name == name {
			return c
		}
	}
	return nil
}

func (l *layout) empty() *state {
	return &state{trees: slices.Repeat([]*tree{emptyTree}, l.trees), counts: make([]int, len(l.collections))}
}

func (tx *Tx) slot(c *collection) slot {
	s, ok := tx.in.ns.rt.layout.slots[c]
	if !ok {
		panic(fmt.Sprintf("service: collection %q is not in Definition.Collections", c.name))
	}
	return s
}

// trees returns a collection's trees. They may be replaced only after beginWrite.
func (tx *Tx) trees(c *collection) []*tree { return tx.state.trees[tx.slot(c).tree:] }

func (tx *Tx) get(c *collection, id string) *entry {
	return tx.trees(c)[treeByID].get(position{key: id})
}

func (tx *Tx) count(c *collection) int { return tx.state.counts[tx.slot(c).count] }

func (tx *Tx) put(c *collection, id string, value any) {
	tx.beginWrite()
	trees, record := tx.trees(c), &entry{position: position{key: id}, id: id, value: value}
	old := trees[treeByID].get(record.position)
	if old != nil {
		record.seq = old.seq
	} else {
		tx.state.counts[tx.slot(c).count]++
		tx.growth += recordOverhead
		tx.state.seq++
		record.seq = tx.state.seq
		trees[treeBySeq] = trees[treeBySeq].with(&entry{position: position{rank: record.seq}, id: id})
	}
	trees[treeByID] = trees[treeByID].with(record)
	tx.growth += c.growth(old, record)
	tx.noteChange(c, old, record)
}

func (tx *Tx) delete(c *collection, id string) bool {
	old := tx.get(c, id)
	if old == nil {
		return false
	}
	tx.beginWrite()
	tx.state.counts[tx.slot(c).count]--
	trees := tx.trees(c)
	trees[treeByID], trees[treeBySeq] = trees[treeByID].without(old.position), trees[treeBySeq].without(position{rank: old.seq})
	if c.grew != nil || c.segments != nil {
		tx.growth += c.growth(nil, old) // checkpoints still hold the record, which may be large
	}
	tx.noteChange(c, old, nil)
	return true
}

// noteChange updates the collection's indexes after a put or delete, and notes the
// change for watchers.
func (tx *Tx) noteChange(c *collection, before, after *entry) {
	indexes := tx.trees(c)[treeFirstIndex:]
	for i, keysOf := range c.indexes {
		var had, has []string
		if before != nil {
			had = keysOf(before.value)
		}
		if after != nil {
			has = keysOf(after.value)
		}
		if slices.Equal(had, has) {
			continue
		}
		for _, key := range had {
			indexes[i] = indexes[i].without(position{key, before.seq})
		}
		for _, key := range has {
			indexes[i] = indexes[i].with(&entry{position: position{key, after.seq}, id: after.id})
		}
	}
	tx.changes = append(tx.changes, change{c, before, after})
}

// scan yields records in the order of one of the collection's trees. It starts
// at the key from, and stops at the first key that within rejects. A nil within
// accepts all.
func (tx *Tx) scan(c *collection, which int, from string, within func(key string) bool, yield func(*entry) bool) {
	for e := range tx.trees(c)[which].from(from) {
		if within != nil && !within(e.key) {
			return
		}
		// The loop may have changed or deleted the record since it began.
		if record := tx.get(c, e.id); record != nil && !yield(record) {
			return
		}
	}
}
