package service

import (
	"iter"
	"reflect"
	"slices"
	"sync"
	"time"
)

// A meter adds up the memory that values refer to. What several of them share
// counts once, so each call returns what a value adds to those before it. It
// reads by reflection, which is safe because stored values never change.
type meter struct {
	total int64

	// counted has the bytes counted so far for each block of memory. Versions of a
	// growing slice or log are the same block with different sizes. If it is nil,
	// shared memory counts each time.
	counted map[any]int64

	// old has the addresses of blocks that do not count. While listOld is set, a walk
	// adds to it the blocks that it meets, and does not enter them.
	old     []uintptr
	listOld bool

	segments func(record any) iter.Seq2[any, int64] // of the collection being measured, or nil
}

const (
	// minSharedText is the length from which the sharing of text is tracked.
	minSharedText = 256

	// Estimates of what reflection does not show, or of what is not worth a walk.
	mapOverhead        = 256
	recordOverhead     = 256
	checkpointOverhead = 2048
)

var (
	entryType = reflect.TypeFor[*entry]()
	timeType  = reflect.TypeFor[time.Time]()
)

func newMeter() *meter { return &meter{counted: map[any]int64{}} }

// state measures all of a state's records, and the trees that hold them.
func (m *meter) state(l *layout, s *state) int64 {
	before := m.total
	for _, c := range l.collections {
		m.segments = c.segments
		for _, t := range s.trees[l.slots[c].tree:][:treeFirstIndex+len(c.indexes)] {
			m.walk(reflect.ValueOf(t))
		}
	}
	return m.total - before
}

// record measures one record of a collection.
func (m *meter) record(c *collection, e *entry) int64 {
	before := m.total
	m.segments = c.segments
	m.walk(reflect.ValueOf(e))
	return m.total - before
}

// growth estimates the memory that a new version of a record adds to the one
// before, which may be nil. It does not enter what the two have in common.
func (c *collection) growth(before, after *entry) int64 {
	var m meter
	var old any
	if before != nil {
		old = before.value
	}
	switch {
	case c.grew != nil:
		return c.grew(old, after.value)
	case c.segments != nil:
		sum := func(record any) (total int64) {
			for _, size := range c.segments(record) {
				total += size
			}
			return total
		}
		return max(sum(after.value)-sum(old), 0)
	case before != nil:
		m.old, m.listOld = make([]uintptr, 0, 8), true
		m.walk(reflect.ValueOf(old))
		m.total, m.listOld = 0, false
	}
	m.walk(reflect.ValueOf(after.value))
	return m.total
}

// count adds the part of a block that was not counted yet, and reports whether
// there was any.
func (m *meter) count(block any, size int64) bool {
	if m.counted != nil {
		known := m.counted[block]
		if size <= known {
			return false
		}
		m.counted[block] = size
		size -= known
	}
	m.total += size
	return true
}

// enter counts the block that v points to, and reports whether to walk its contents.
func (m *meter) enter(v reflect.Value, size int) bool {
	switch address := v.Pointer(); {
	case address == 0 || size == 0 || slices.Contains(m.old, address):
		return false
	case m.listOld:
		m.old = append(m.old, address)
		return false
	case m.counted == nil: // spares the allocation of a key
		return m.count(nil, int64(size))
	default:
		return m.count(address, int64(size))
	}
}

// walk counts what v refers to, but not v itself.
func (m *meter) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if v.Len() < minSharedText {
			m.total += int64(v.Len())
		} else {
			m.enter(v, v.Len())
		}
	case reflect.Struct:
		for _, i := range referringFields(v.Type()) {
			m.walk(v.Field(i))
		}
	case reflect.Interface:
		if !v.IsNil() {
			m.total += int64(v.Elem().Type().Size())
			m.walk(v.Elem())
		}
	case reflect.Pointer:
		if !v.IsNil() && m.enter(v, int(v.Type().Elem().Size())) {
			m.walkTarget(v)
		}
	case reflect.Slice:
		if v.Cap() > 0 && m.enter(v, v.Cap()*int(v.Type().Elem().Size())) {
			m.walkElements(v)
		}
	case reflect.Array:
		m.walkElements(v)
	case reflect.Map:
		if v.Len() > 0 && m.enter(v, mapOverhead+2*v.Len()*int(v.Type().Key().Size()+v.Type().Elem().Size())) {
			for item := v.MapRange(); item.Next(); {
				m.walk(item.Key())
				m.walk(item.Value())
			}
		}
	default: // it refers to nothing
	}
}

var referringFieldsOf sync.Map // reflect.Type → []int

// referringFields returns the indexes of a struct's fields that may refer to memory.
func referringFields(t reflect.Type) []int {
	if known, ok := referringFieldsOf.Load(t); ok {
		return known.([]int)
	}
	var indexes []int
	for i := range t.NumField() {
		if mayRefer(t) && mayRefer(t.Field(i).Type) {
			indexes = append(indexes, i)
		}
	}
	referringFieldsOf.Store(t, indexes)
	return indexes
}

// mayRefer is false for booleans and numbers. It is false for times too, because
// they all share the time zone that they point to.
func mayRefer(t reflect.Type) bool { return t.Kind() > reflect.Complex128 && t != timeType }

func (m *meter) walkTarget(pointer reflect.Value) {
	if m.segments == nil || pointer.Type() != entryType {
		m.walk(pointer.Elem())
		return
	}
	for segment, size := range m.segments((*entry)(pointer.UnsafePointer()).value) {
		m.count(segment, size)
	}
}

func (m *meter) walkElements(list reflect.Value) {
	if mayRefer(list.Type().Elem()) {
		for i := range list.Len() {
			m.walk(list.Index(i))
		}
	}
}
