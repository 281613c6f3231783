package service

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// showJournal replies with the newest ?limit= requests, and how many there are in all.
// Each word of ?filter= must be in a request. So must one of the values of ?about=, if any.
func showJournal(c *Call, a *Admin) (object, error) {
	limit, err := c.queryNumber("limit", 0)
	words, about := strings.Fields(c.Query().Get("filter")), c.Query()["about"]
	entries := slices.DeleteFunc(a.Requests(Filter{}), func(e Entry) bool {
		status := fmt.Sprint(e.Status)
		if e.Status == 0 {
			status = "dropped"
		}
		text := strings.Join(slices.AppendSeq([]string{status, e.Method, e.Path, e.OperationID, e.FaultID, e.Checkpoint}, maps.Values(e.IDs)), " ")
		has := func(part string) bool { return containsFold(text, part) }
		return slices.ContainsFunc(words, func(word string) bool { return !has(word) }) || len(about) > 0 && !slices.ContainsFunc(about, has)
	})
	return object{"size": c.rt.options.JournalSize, "count": len(entries), "requests": Filter{Limit: limit}.newest(entries)}, err
}

// checkoutEffect counts what a checkout would do to one collection's records.
type checkoutEffect struct {
	Collection string `json:"collection"`
	Removed    int    `json:"removed"`
	Changed    int    `json:"changed"`
	Restored   int    `json:"restored"`
}

// previewCheckout replies with what a checkout of ?checkpoint= on ?branch= would change.
func previewCheckout(c *Call, a *Admin) (object, error) {
	view, err := c.selectedBranch()
	if err != nil {
		return nil, err
	}
	c.ns.mu.Lock()
	cp, err := c.ns.findCheckpointLocked(c.Query().Get("checkpoint"))
	c.ns.mu.Unlock()
	if err != nil {
		return nil, err
	}
	now, then := view.in.View(), &Tx{in: view.in, state: cp.state}
	effects := []checkoutEffect{}
	for _, collection := range c.rt.layout.collections {
		effect := checkoutEffect{Collection: collection.name, Restored: then.count(collection)}
		for e := range now.trees(collection)[treeByID].from("") {
			old := then.get(collection, e.id)
			if old == nil {
				effect.Removed++
				continue
			}
			if effect.Restored--; old != e { // states share the records that have not been written
				effect.Changed++
			}
		}
		if effect != (checkoutEffect{Collection: collection.name}) {
			effects = append(effects, effect)
		}
	}
	return object{"effects": effects, "clock": cp.clock, "currentClock": a.Clock()}, nil
}
