package service

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// CollectionInfo describes the current contents of a collection.
type CollectionInfo struct {
	Name  string `json:"name"`
	Count int    `json:"count"`

	// Fields has the Name and Kind of each top-level field of the oldest records,
	// and whether it is Optional. It is empty unless they are JSON objects.
	Fields []fieldInfo `json:"fields"`
}

// fieldInfo describes a top-level field of a collection's records.
type fieldInfo struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"` // string, number, boolean, object, array or null
	Optional bool   `json:"optional"`
}

// fieldSample is how many records a description looks at.
const fieldSample = 5

func encodeRecord(c *collection, e *entry) (Record, error) {
	value, err := json.Marshal(e.value)
	if err != nil {
		return Record{}, fmt.Errorf("encoding record %q of %s: %w", e.id, c.name, err)
	}
	return Record{c.name, e.id, e.seq, value}, nil
}

func encodeRecords(tx *Tx, c *collection, offset, limit int) ([]Record, error) {
	var selected []*entry
	for e := range tx.trees(c)[treeBySeq].from("") {
		if len(selected) >= limit {
			break
		}
		if offset--; offset < 0 {
			selected = append(selected, tx.get(c, e.id))
		}
	}
	return tx.in.ns.rt.memory.encode(c, selected)
}

// encode encodes records, if there is memory for that.
func (m *memory) encode(c *collection, entries []*entry) ([]Record, error) {
	// Encoding makes several copies, and writes out each use of what records share.
	const copies = 3
	var unshared meter
	for _, e := range entries {
		unshared.record(c, e)
	}
	if unshared.total > smallBody {
		if err := m.reserve(copies * unshared.total); err != nil {
			return nil, err
		}
		defer m.release(copies * unshared.total)
	}
	records := []Record{}
	for _, e := range entries {
		record, err := encodeRecord(c, e)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func describeFields(records []Record) []fieldInfo {
	kinds, counts := map[string]string{}, map[string]int{}
	for _, record := range records {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(record.Value, &fields) // a record that is no object has no fields
		for name, value := range fields {
			if kind := kindOf(value); kind != "null" {
				kinds[name] = kind
				counts[name]++
			} else if kinds[name] == "" {
				kinds[name] = kind
			}
		}
	}
	infos := []fieldInfo{}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		infos = append(infos, fieldInfo{name, kinds[name], counts[name] < len(records)})
	}
	return infos
}

func kindOf(value json.RawMessage) string {
	switch value[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// stateView reads and edits an instance's records as JSON.
type stateView struct{ in *Instance }

func (v stateView) collection(name string) (*collection, error) {
	if c := v.in.ns.rt.layout.named(name); c != nil {
		return c, nil
	}
	return nil, notFound("no collection %q", name)
}

// describe lists the collections. It finds the fields of each from its first
// sampleSize records.
func (v stateView) describe(sampleSize int) ([]CollectionInfo, error) {
	tx, rt := v.in.View(), v.in.ns.rt
	infos := []CollectionInfo{}
	for _, c := range rt.layout.collections {
		if c == &pendingTimers.c && len(rt.def.Timers) == 0 {
			continue
		}
		sample, err := encodeRecords(tx, c, 0, sampleSize)
		if err != nil {
			return nil, err
		}
		infos = append(infos, CollectionInfo{c.name, tx.count(c), describeFields(sample)})
	}
	return infos, nil
}

func (v stateView) page(name string, offset, limit int) (records []Record, total int, err error) {
	c, err := v.collection(name)
	if err != nil {
		return nil, 0, err
	}
	tx := v.in.View()
	records, err = encodeRecords(tx, c, offset, limit)
	return records, tx.count(c), err
}

func missingRecord(c *collection, id string) error { return notFound("no record %q in %s", id, c.name) }

func (v stateView) get(name, id string) (Record, error) {
	c, err := v.collection(name)
	if err != nil {
		return Record{}, err
	}
	e := v.in.View().get(c, id)
	if e == nil {
		return Record{}, missingRecord(c, id)
	}
	records, err := v.in.ns.rt.memory.encode(c, []*entry{e})
	if err != nil {
		return Record{}, err
	}
	return records[0], nil
}

// write stores the value that build returns, given the old record. With create,
// the record must not exist yet; without, it must exist.
func (v stateView) write(name, id string, create bool, build func(old Record) (json.RawMessage, error)) (written Record, err error) {
	c, err := v.collection(name)
	if err != nil {
		return Record{}, err
	}
	err = v.in.Update(func(tx *Tx) (err error) {
		for n := tx.count(c) + 1; create && id == ""; n++ {
			if id = name + "_" + strconv.Itoa(n); tx.get(c, id) != nil {
				id = ""
			}
		}
		var old Record
		switch e := tx.get(c, id); {
		case e != nil && create:
			return conflict("%s already has a record %q", name, id)
		case e == nil && !create:
			return missingRecord(c, id)
		case e != nil:
			if old, err = encodeRecord(c, e); err != nil {
				return err
			}
		}
		data, err := build(old)
		if err != nil {
			return err
		}
		value, err := c.decode(data)
		if err != nil {
			return err
		}
		tx.put(c, id, value)
		tx.growth += new(meter).record(c, tx.get(c, id)) // it shares nothing with the old value
		tx.CheckMemory(0)
		tx.Accept()
		written, err = encodeRecord(c, tx.get(c, id))
		return err
	})
	return written, err
}

// State describes the collections of the main branch.
func (a *Admin) State() ([]CollectionInfo, error) {
	return stateView{a.Instance()}.describe(fieldSample)
}

// Records returns at most limit of a collection's records, oldest first, after
// skipping offset.
func (a *Admin) Records(collection string, offset, limit int) ([]Record, error) {
	records, _, err := stateView{a.Instance()}.page(collection, offset, limit)
	return records, err
}

// Record returns one record.
func (a *Admin) Record(collection, id string) (Record, error) {
	return stateView{a.Instance()}.get(collection, id)
}

// AddRecord adds a record and makes a checkpoint. An empty id becomes
// <collection>_<n>. Like the other writes of records, it checks only that the
// value fits the collection's type, and applies none of the provider's rules.
func (a *Admin) AddRecord(collection, id string, value json.RawMessage) (Record, error) {
	return stateView{a.Instance()}.write(collection, id, true, func(Record) (json.RawMessage, error) { return value, nil })
}

// ReplaceRecord replaces a record that exists, and makes a checkpoint.
func (a *Admin) ReplaceRecord(collection, id string, value json.RawMessage) (Record, error) {
	return stateView{a.Instance()}.write(collection, id, false, func(Record) (json.RawMessage, error) { return value, nil })
}

// MergeRecord replaces the top-level fields that the object has, and makes a
// checkpoint.
func (a *Admin) MergeRecord(collection, id string, object json.RawMessage) (Record, error) {
	return stateView{a.Instance()}.write(collection, id, false, func(old Record) (json.RawMessage, error) {
		var fields, changes map[string]json.RawMessage
		if json.Unmarshal(old.Value, &fields) != nil || json.Unmarshal(object, &changes) != nil || fields == nil || changes == nil {
			return nil, badRequest("only an object can be merged, and only into an object")
		}
		// Decoding ignores the case of names, so remove each old field that the object
		// sets under another spelling.
		maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
			for changed := range changes {
				if strings.EqualFold(name, changed) {
					return true
				}
			}
			return false
		})
		maps.Copy(fields, changes)
		return json.Marshal(fields)
	})
}

// DeleteRecord deletes a record, and makes a checkpoint.
func (a *Admin) DeleteRecord(collection, id string) error {
	view := stateView{a.Instance()}
	c, err := view.collection(collection)
	if err != nil {
		return err
	}
	return view.in.Update(func(tx *Tx) error {
		if !tx.delete(c, id) {
			return missingRecord(c, id)
		}
		tx.Accept()
		return nil
	})
}
