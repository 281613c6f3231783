package fly

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// paging is the page size of one list operation.
type paging struct {
	defaultLimit int // used if the request has no limit; with 0, the whole list is returned unsorted
	maxLimit     int
}

// page returns the items after the request's cursor, in the order of their
// keys. The cursor is a key and not an offset, so a deletion between two
// requests does not make the second skip an item.
func page[T any](c *service.Call, p paging, items []T, key func(T) string) (_ []T, next string, err error) {
	limit, cursor := p.defaultLimit, c.Query().Get("cursor")
	if text := c.Query().Get("limit"); text != "" {
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > p.maxLimit {
			return nil, "", refusal.Invalid("limit must be between 1 and %d", p.maxLimit)
		}
	}
	after, err := base64.RawURLEncoding.DecodeString(cursor)
	switch {
	case err != nil:
		return nil, "", refusal.Invalid("invalid cursor")
	case limit == 0 && cursor != "":
		return nil, "", refusal.Invalid("a cursor needs a limit")
	case limit == 0:
		return items, "", nil
	}
	type keyed struct {
		key   string
		index int
	}
	var rest []keyed
	for i, item := range items {
		if k := key(item); k > string(after) {
			rest = append(rest, keyed{k, i})
		}
	}
	slices.SortFunc(rest, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	if len(rest) > limit {
		rest = rest[:limit]
		next = base64.RawURLEncoding.EncodeToString([]byte(rest[limit-1].key))
	}
	selected := make([]T, len(rest))
	for i, k := range rest {
		selected[i] = items[k.index]
	}
	return selected, next, nil
}

// pageByHeader is page for a reply that is a JSON array, whose next cursor goes
// in a header.
func pageByHeader[T any](c *service.Call, items []T, key func(T) string) ([]T, error) {
	items, next, err := page(c, paging{maxLimit: 1000}, items, key)
	if next != "" {
		c.Header().Set("fly-next-cursor", next)
	}
	return items, err
}

func withCursor(reply object, next string) object {
	if next != "" {
		reply["next_cursor"] = next
	}
	return reply
}

// regionAndStateFilter selects machines or volumes by the query's region and states.
func regionAndStateFilter(c *service.Call) (func(region, state string) bool, error) {
	if boolParam(c, "include_deleted") {
		return nil, refusal.NotModelled("include_deleted")
	}
	wantRegion, wantStates := c.Query().Get("region"), listParam(c, "state")
	return func(region, state string) bool {
		return (wantRegion == "" || wantRegion == region) && (len(wantStates) == 0 || wantStates[state])
	}, nil
}

// listParam reads a parameter that may be repeated, or separated by commas.
func listParam(c *service.Call, name string) map[string]bool {
	set := map[string]bool{}
	for _, value := range c.Query()[name] {
		for item := range strings.SplitSeq(value, ",") {
			if item != "" {
				set[item] = true
			}
		}
	}
	return set
}
