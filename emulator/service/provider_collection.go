package service

import (
	"bytes"
	"iter"
	"strings"
)

// Collection describes a set of records of type T, each with a string id. It
// holds no data, so it is usually a package variable; a [Tx] supplies the
// state.
//
// Checkpoints share stored values. So never change a map, a slice or the target
// of a pointer in a value that you gave to Put or got from Get: copy it, and
// put the copy. T must survive a round trip through encoding/json, which
// snapshots use, and its pointers must not form a cycle.
//
// Lookups and writes take logarithmic time. A loop over a collection may write
// to it: it does not visit what it adds or has deleted.
type Collection[T any] struct{ c collection }

// AnyCollection is a [*Collection] of any type.
type AnyCollection interface{ untyped() *collection }

type collection struct {
	name      string
	indexes   []func(value any) []string
	decode    func(data []byte) (any, error)
	displayed func(value any, whole bool) any       // or nil
	grew      func(before, after any) int64         // or nil
	segments  func(value any) iter.Seq2[any, int64] // or nil
}

// NewCollection returns a collection to list in [Definition.Collections].
func NewCollection[T any](name string) *Collection[T] {
	return &Collection[T]{collection{name: name, decode: func(data []byte) (any, error) {
		var value T
		if bytes.Equal(bytes.TrimSpace(data), []byte("null")) {
			return nil, badRequest("a record cannot be null")
		}
		err := decodeStrict(data, &value)
		return value, err
	}}}
}

func (c *Collection[T]) untyped() *collection { return &c.c }

// Display sets how the admin page shows a record, for one that is large or not readable as
// it is stored. The page encodes what show returns as JSON. whole is false for a row of its
// table, which should be cheap to make. Display returns c.
func (c *Collection[T]) Display(show func(value T, whole bool) any) *Collection[T] {
	c.c.displayed = func(value any, whole bool) any { return show(value.(T), whole) }
	return c
}

// Growth sets about how many bytes a Put adds to the version before it, which
// is the zero value for a new record. Set it for a large record that changes in
// small steps: otherwise each Put measures all that it does not directly share with
// that version. Growth returns c.
func (c *Collection[T]) Growth(grew func(after, before T) int64) *Collection[T] {
	c.c.grew = func(before, after any) int64 {
		old, _ := before.(T)
		return grew(after.(T), old)
	}
	return c
}

// Segments sets how to measure a record that is only appended to, such as a log,
// without visiting each item. segments yields a comparable key and a size in bytes
// for each part of it. Of the parts with the same key, in any version, only the
// largest counts. Segments returns c.
func (c *Collection[T]) Segments(segments func(T) iter.Seq2[any, int64]) *Collection[T] {
	c.c.segments = func(value any) iter.Seq2[any, int64] {
		record, _ := value.(T) // an entry of an index has no value
		return segments(record)
	}
	return c
}

// Name returns the collection's name.
func (c *Collection[T]) Name() string { return c.c.name }

// Get returns the record with this id.
func (c *Collection[T]) Get(tx *Tx, id string) (T, bool) { return valueOf[T](tx.get(&c.c, id)) }

// Put adds a record, or replaces it and keeps its place in the order.
func (c *Collection[T]) Put(tx *Tx, id string, value T) { tx.put(&c.c, id, value) }

// Delete removes a record, and reports whether it was there.
func (c *Collection[T]) Delete(tx *Tx, id string) bool { return tx.delete(&c.c, id) }

// Len returns the number of records, in constant time.
func (c *Collection[T]) Len(tx *Tx) int { return tx.count(&c.c) }

// All yields the ids and records, oldest first.
func (c *Collection[T]) All(tx *Tx) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) { tx.scan(&c.c, treeBySeq, "", nil, typed(yield)) }
}

// Backward yields the ids and records, newest first.
func (c *Collection[T]) Backward(tx *Tx) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for e := range tx.trees(&c.c)[treeBySeq].backward {
			if value, ok := c.Get(tx, e.id); ok && !yield(e.id, value) {
				return
			}
		}
	}
}

// Prefix yields the records whose ids begin with prefix, in the order of their
// ids, without visiting the others.
func (c *Collection[T]) Prefix(tx *Tx, prefix string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		tx.scan(&c.c, treeByID, prefix, func(id string) bool { return strings.HasPrefix(id, prefix) }, typed(yield))
	}
}

// Index finds a collection's records by something other than their ids.
type Index[T any] struct {
	c    *collection
	tree int
}

// Index adds an index. The function returns the keys under which a record can
// be found, and several records may have the same key. Call Index before [New],
// usually to initialise a package variable.
func (c *Collection[T]) Index(keys func(T) []string) *Index[T] {
	c.c.indexes = append(c.c.indexes, func(value any) []string { return keys(value.(T)) })
	return &Index[T]{&c.c, treeFirstIndex + len(c.c.indexes) - 1}
}

// Get returns the oldest record under key.
func (x *Index[T]) Get(tx *Tx, key string) (value T, ok bool) {
	for _, value := range x.All(tx, key) {
		return value, true
	}
	return value, false
}

// All yields the ids and records under key, oldest first.
func (x *Index[T]) All(tx *Tx, key string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		tx.scan(x.c, x.tree, key, func(k string) bool { return k == key }, typed(yield))
	}
}

func typed[T any](yield func(string, T) bool) func(*entry) bool {
	return func(e *entry) bool { return yield(e.id, e.value.(T)) }
}

func valueOf[T any](e *entry) (value T, ok bool) {
	if e == nil {
		return value, false
	}
	return e.value.(T), true
}
