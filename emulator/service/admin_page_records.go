package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	rowsPerPage = 50
	// maxCell and maxFieldDepth keep a row small, whatever its record holds.
	maxCell       = 200
	maxFieldDepth = 4
)

// row is a record as the page's table shows it.
type row struct {
	ID      string  `json:"id"`
	Fields  []field `json:"fields"`
	Actions []int   `json:"actions"` // its buttons, as indexes into Definition.Actions
}

// field is one of a record's plain values, or a list of them, under its dotted path.
type field struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// display returns a record in the form that [Collection.Display] gives it, as JSON.
func (c *collection) display(e *entry, whole bool) (json.RawMessage, error) {
	if c.displayed == nil {
		return json.Marshal(e.value)
	}
	return json.Marshal(c.displayed(e.value, whole))
}

func (c *collection) row(e *entry) (row, error) {
	data, err := c.display(e, false)
	if err != nil {
		return row{}, fmt.Errorf("encoding record %q of %s: %w", e.id, c.name, err)
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	fields := appendFields([]field{}, "", value)
	// Of two fields, the shallower usually says more about the record.
	slices.SortStableFunc(fields, func(a, b field) int { return strings.Count(a.Path, ".") - strings.Count(b.Path, ".") })
	return row{ID: e.id, Fields: fields, Actions: []int{}}, err
}

func appendFields(fields []field, path string, value any) []field {
	if object, ok := value.(map[string]any); ok && strings.Count(path, ".") < maxFieldDepth {
		for _, name := range slices.Sorted(maps.Keys(object)) {
			fields = appendFields(fields, strings.TrimPrefix(path+"."+name, "."), object[name])
		}
	} else if text := plainText(value); text != "" {
		fields = append(fields, field{cmp.Or(path, "value"), fmt.Sprintf("%.*s", maxCell, text)})
	}
	return fields
}

// plainText returns "" for a value that has no short text, such as an object.
func plainText(value any) string {
	switch value := value.(type) {
	case []any:
		var items []string
		for _, item := range value {
			if text := plainText(item); text != "" {
				items = append(items, text)
			}
		}
		return strings.Join(items, ", ")
	case map[string]any, nil:
		return ""
	}
	return fmt.Sprint(value)
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

func (r row) matches(search string) bool {
	return containsFold(r.ID, search) || slices.ContainsFunc(r.Fields, func(f field) bool { return containsFold(f.Text, search) })
}

// cell returns the text of a column, of which "id" is the record's id.
func (r row) cell(path string) string {
	if path == "id" {
		return r.ID
	}
	if i := slices.IndexFunc(r.Fields, func(f field) bool { return f.Path == path }); i >= 0 {
		return r.Fields[i].Text
	}
	return ""
}

// compareCells puts numbers in their own order, ahead of other text.
func compareCells(a, b string) int {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	switch {
	case errA == nil && errB == nil:
		return cmp.Compare(x, y)
	case errA == nil:
		return -1
	case errB == nil:
		return 1
	}
	return strings.Compare(strings.ToLower(a), strings.ToLower(b))
}

// findRows returns at most limit of the records that match search, the newest first.
func findRows(tx *Tx, c *collection, search string, limit int) (rows []row, err error) {
	for e := range tx.trees(c)[treeBySeq].backward {
		if len(rows) == limit {
			break
		}
		r, err := c.row(tx.get(c, e.id))
		if err != nil {
			return nil, err
		}
		if r.matches(search) {
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// showRows replies with how many records of each collection match ?search=, and one page of
// those in ?collection=. Without that parameter, or if none of them is a match, it chooses
// a collection. It sorts by the column ?sort=, and the other way round with ?descending.
func showRows(c *Call, _ *Admin) (object, error) {
	view, viewErr := c.selectedBranch()
	offset, offsetErr := c.queryNumber("offset", 0)
	if err := cmp.Or(viewErr, offsetErr); err != nil {
		return nil, err
	}
	query, tx := c.Query(), view.in.View()
	search, sort := query.Get("search"), query.Get("sort")
	tabs, err := view.describe(0)
	for i := 0; i < len(tabs) && search != "" && err == nil; i++ {
		var found []row
		found, err = findRows(tx, c.rt.layout.named(tabs[i].Name), search, -1)
		tabs[i].Count = len(found)
	}
	if err != nil || len(tabs) == 0 {
		return object{"collections": tabs, "rows": []row{}, "collection": "", "count": 0, "offset": 0}, err
	}
	tab := tabs[max(slices.IndexFunc(tabs, func(t CollectionInfo) bool { return t.Name == query.Get("collection") }), 0)]
	if i := slices.IndexFunc(tabs, func(t CollectionInfo) bool { return t.Count > 0 }); search != "" && tab.Count == 0 && i >= 0 {
		tab = tabs[i]
	}
	if offset >= tab.Count {
		offset = 0
	}
	limit := offset + rowsPerPage
	if sort != "" {
		limit = -1
	}
	rows, err := findRows(tx, c.rt.layout.named(tab.Name), search, limit)
	if sort != "" {
		slices.SortStableFunc(rows, func(a, b row) int { return compareCells(a.cell(sort), b.cell(sort)) })
		if query.Has("descending") {
			slices.Reverse(rows)
		}
	}
	rows = append([]row{}, rows[min(offset, len(rows)):min(offset+rowsPerPage, len(rows))]...)
	for i := range rows {
		for n, action := range c.rt.def.Actions {
			if action.Collection == tab.Name && view.in.branch == MainBranch && (action.When == nil || action.When(tx, rows[i].ID)) {
				rows[i].Actions = append(rows[i].Actions, n)
			}
		}
	}
	return object{"collections": tabs, "rows": rows, "collection": tab.Name, "count": tab.Count, "offset": offset}, err
}

// showDisplayedRecord replies with the record ?id= of ?collection=, as the page opens it.
func showDisplayedRecord(c *Call, _ *Admin) (json.RawMessage, error) {
	view, err := c.selectedBranch()
	if err != nil {
		return nil, err
	}
	collection, err := view.collection(c.Query().Get("collection"))
	if err != nil {
		return nil, err
	}
	id := c.Query().Get("id")
	if e := view.in.View().get(collection, id); e != nil {
		return collection.display(e, true)
	}
	return nil, missingRecord(collection, id)
}
