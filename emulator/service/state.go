package service

import (
	"fmt"
	"slices"

	"github.com/google/btree"
)

// A state is never changed once it is committed. A transaction copies only the
// tree nodes that it touches, so a checkpoint is a pointer, a rollback is
// nothing, and readers take no lock.
type state struct {
	trees []*tree // laid out by layout; nil while empty
	seq   uint64  // records added so far
	ids   uint64  // ids drawn so far
}

type tree = btree.BTreeG[*entry]

// An entry is a record in a collection's tree of ids. In its other trees it
// only names the record, so that an update leaves those alone.
type entry struct {
	key   string
	seq   uint64
	id    string
	value any
}

// The trees of one collection, from its offset in the layout.
const (
	treeByID = iota
	treeBySeq
	treeFirstIndex
)

// A low degree keeps small the nodes that each write copies.
const treeDegree = 8

func lessByID(a, b *entry) bool { return a.key < b.key }

func lessByKeyThenSeq(a, b *entry) bool {
	if a.key != b.key {
		return a.key < b.key
	}
	return a.seq < b.seq
}

// layout places the trees of a definition's collections in a state.
type layout struct {
	collections []*collection
	offsets     map[*collection]int
	trees       int
}

func newLayout(listed []AnyCollection) (*layout, error) {
	l := &layout{offsets: map[*collection]int{}}
	for _, item := range append(slices.Clip(listed), alarms) {
		c := item.untyped()
		if l.named(c.name) != nil {
			return nil, fmt.Errorf("two collections are named %q", c.name)
		}
		l.collections = append(l.collections, c)
		l.offsets[c] = l.trees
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

func (l *layout) empty() *state { return &state{trees: make([]*tree, l.trees)} }

func (tx *Tx) slot(c *collection, which int) int {
	offset, ok := tx.in.ns.rt.layout.offsets[c]
	if !ok {
		panic(fmt.Sprintf("service: collection %q is not in Definition.Collections", c.name))
	}
	return offset + which
}

// writable returns a tree that only this transaction can see.
func (tx *Tx) writable(c *collection, which int) *tree {
	tx.modify()
	slot := tx.slot(c, which)
	if !tx.owned[slot] {
		tx.owned[slot] = true
		switch shared := tx.state.trees[slot]; {
		case shared != nil:
			// Clone writes to its receiver, which others are reading.
			private := *shared
			tx.state.trees[slot] = private.Clone()
		case which == treeByID:
			tx.state.trees[slot] = btree.NewWithFreeListG(treeDegree, lessByID, noFreeList)
		default:
			tx.state.trees[slot] = btree.NewWithFreeListG(treeDegree, lessByKeyThenSeq, noFreeList)
		}
	}
	return tx.state.trees[slot]
}

var noFreeList = btree.NewFreeListG[*entry](0)

// stable returns a tree that later writes of this transaction leave alone, so
// that a loop over it may write. It is nil if the tree is empty.
func (tx *Tx) stable(c *collection, which int) *tree {
	slot := tx.slot(c, which)
	if tx.owned != nil {
		tx.owned[slot] = false
	}
	return tx.state.trees[slot]
}

func (tx *Tx) get(c *collection, id string) *entry {
	byID := tx.state.trees[tx.slot(c, treeByID)]
	if byID == nil {
		return nil
	}
	found, _ := byID.Get(&entry{key: id})
	return found
}

func (tx *Tx) count(c *collection) int {
	if byID := tx.state.trees[tx.slot(c, treeByID)]; byID != nil {
		return byID.Len()
	}
	return 0
}

func (tx *Tx) put(c *collection, id string, value any) {
	record := &entry{key: id, id: id, value: value}
	old, replaced := tx.writable(c, treeByID).ReplaceOrInsert(record)
	if replaced {
		record.seq = old.seq
	} else {
		tx.state.seq++
		record.seq = tx.state.seq
		tx.writable(c, treeBySeq).ReplaceOrInsert(&entry{seq: record.seq, id: id})
	}
	tx.changed(c, old, record)
}

func (tx *Tx) delete(c *collection, id string) bool {
	old := tx.get(c, id)
	if old == nil {
		return false
	}
	tx.writable(c, treeByID).Delete(old)
	tx.writable(c, treeBySeq).Delete(&entry{seq: old.seq})
	tx.changed(c, old, nil)
	return true
}

// changed brings the indexes up to date and notes the change for watchers.
func (tx *Tx) changed(c *collection, before, after *entry) {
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
		index := tx.writable(c, treeFirstIndex+i)
		for _, key := range had {
			index.Delete(&entry{key: key, seq: before.seq})
		}
		for _, key := range has {
			index.ReplaceOrInsert(&entry{key: key, seq: after.seq, id: after.id})
		}
	}
	tx.changes = append(tx.changes, change{c, before, after})
}

// scan yields the records that one tree names, in its order from the key on,
// while within accepts their keys.
func (tx *Tx) scan(c *collection, which int, from string, within func(key string) bool, yield func(*entry) bool) {
	t := tx.stable(c, which)
	if t == nil {
		return
	}
	t.AscendGreaterOrEqual(&entry{key: from}, func(e *entry) bool {
		if within != nil && !within(e.key) {
			return false
		}
		record := tx.get(c, e.id)
		return record == nil || yield(record)
	})
}
