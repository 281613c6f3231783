package fly

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// paging is how one list is cut into pages.
type paging struct {
	fallback int // the page's size without a limit; 0 for the whole list in its own order
	max      int
}

// page returns the items after the request's cursor, in the order of their
// keys. A cursor is a key, so deleting an item makes no page skip another.
func page[T any](c *service.Call, p paging, items []T, key func(T) string) (_ []T, next string, err error) {
	limit, cursor := p.fallback, c.Query().Get("cursor")
	if text := c.Query().Get("limit"); text != "" {
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > p.max {
			return nil, "", refusal.Invalid("limit must be between 1 and %d", p.max)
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

// pageByHeader is page for the lists that are bare arrays.
func pageByHeader[T any](c *service.Call, items []T, key func(T) string) ([]T, error) {
	items, next, err := page(c, paging{max: 1000}, items, key)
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

// placeFilter selects machines or volumes by the query's region and states.
func placeFilter(c *service.Call) (func(region, state string) bool, error) {
	if flag(c, "include_deleted") {
		return nil, refusal.NotModelled("include_deleted")
	}
	wantRegion, wantStates := c.Query().Get("region"), listOf(c, "state")
	return func(region, state string) bool {
		return (wantRegion == "" || wantRegion == region) && (len(wantStates) == 0 || wantStates[state])
	}, nil
}

// listOf reads a parameter that may be repeated, or separated by commas.
func listOf(c *service.Call, name string) map[string]bool {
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
