package postgres

import (
	"bytes"
	"encoding/json"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// templateCache remembers what a query found out about each template, for this
// process and for later ones. A template never changes, and its name is never
// used for another.
type templateCache[T any] struct {
	// query is part of the key, so that releases that ask differently share nothing.
	query string
	known sync.Map
}

func (c *templateCache[T]) hint(template string) state.Hint {
	return state.Hint("postgres template " + template + " " + namePlaceholder + c.query)
}

func (c *templateCache[T]) load(template string) (value T, ok bool) {
	if known, ok := c.known.Load(template); ok {
		return known.(T), true
	}
	var stored T
	if data, _ := c.hint(template).Read(); json.Unmarshal(data, &stored) != nil {
		return value, false
	}
	c.known.Store(template, stored)
	return stored, true
}

func (c *templateCache[T]) store(template string, value T) {
	if _, known := c.known.LoadOrStore(template, value); known {
		return
	}
	// JSON replaces bytes that are not UTF-8, which a SQL_ASCII database can hold.
	if data, err := json.Marshal(value); err == nil && !bytes.Contains(data, []byte(`\ufffd`)) {
		c.hint(template).Write(data)
	}
}
