package mysqlfamily

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// localEngines keep a table's rows in the table, so that they can be copied.
var localEngines = set("innodb myisam aria memory csv archive rocksdb")

// exactKinds are the types for which exactValue distinguishes any two values.
// MySQL's JSON is not one of them: its text does not show that a number is a
// DECIMAL or that a string is a DATE. MariaDB's JSON is a LONGTEXT.
var exactKinds = set("tinyint smallint mediumint int bigint decimal float double bit date time datetime timestamp year " +
	"char varchar tinytext text mediumtext longtext binary varbinary tinyblob blob mediumblob longblob enum set " +
	"uuid inet4 inet6 vector geometry point linestring polygon multipoint multilinestring multipolygon geomcollection geometrycollection")

type column struct{ name, kind, extra, generation string }

// isPeriodBound reports whether the column holds the start or the end of a
// row's version, in a system-versioned table.
func (c column) isPeriodBound() bool { return c.generation == "ROW START" || c.generation == "ROW END" }

// An index is a table's index, as information_schema.statistics lists it.
type index struct {
	name, kind string
	unique     bool
	columns    []string // quoted
}

// sorted reports whether the order of an InnoDB index's entries depends only on
// their values. In other kinds of index it also depends on the order of past
// inserts and deletes. MariaDB's HASH is a B-tree of hashes.
func (x index) sorted() bool { return x.kind == "BTREE" || x.kind == "HASH" }

// A tableInfo is what information_schema says about a table.
type tableInfo struct {
	columns []column
	indexes []index
}

// readTableInfo returns the tableInfo of each table of the database name.
func readTableInfo(ctx context.Context, s session, name string) (map[string]tableInfo, error) {
	where := " WHERE table_schema = " + literal(name)
	results, err := s.queries(ctx,
		"SELECT table_name, column_name, data_type, extra, generation_expression FROM information_schema.columns"+where+" ORDER BY ordinal_position",
		"SELECT table_name, index_name, index_type, non_unique, column_name FROM information_schema.statistics"+where+" ORDER BY index_name, seq_in_index")
	if err != nil {
		return nil, err
	}
	infos := map[string]tableInfo{}
	for _, row := range results[0] {
		t := infos[row[0]]
		t.columns = append(t.columns, column{name: row[1], kind: row[2], extra: row[3], generation: row[4]})
		infos[row[0]] = t
	}
	for _, row := range results[1] {
		t := infos[row[0]]
		if len(t.indexes) == 0 || t.indexes[len(t.indexes)-1].name != row[1] {
			t.indexes = append(t.indexes, index{name: row[1], kind: row[2], unique: row[3] == "0"})
		}
		last := &t.indexes[len(t.indexes)-1]
		last.columns = append(last.columns, ident(row[4]))
		infos[row[0]] = t
	}
	return infos, nil
}

func (a *admin) captureTables(ctx context.Context, s session, b *blueprint, scratch string) error {
	infos, err := readTableInfo(ctx, s, b.Template)
	if err != nil {
		return err
	}
	for _, i := range b.find(func(o object) bool { return o.Kind == kindTable }) {
		name := b.Objects[i].Name
		t, err := a.captureTable(ctx, s, b, i, infos[name], scratch)
		if err != nil {
			return fmt.Errorf("table %s: %w", ident(name), err)
		}
		b.Tables = append(b.Tables, t)
		b.Resettable = b.Resettable && !t.Remote && !t.History
	}
	return nil
}

func (a *admin) captureTable(ctx context.Context, s session, b *blueprint, i int, info tableInfo, scratch string) (t table, err error) {
	name, shown := b.Objects[i].Name, b.Definitions[i].SQL
	engine := engineOf(shown)
	t = table{
		Object: i, Remote: !localEngines[engine],
		History: strings.Contains(shown[max(strings.Index(shown, "\n)"), 0):], " WITH SYSTEM VERSIONING"),
	}
	if t.Create, err = exactCreate(ctx, s, b.Template, name, shown, info.columns); err != nil || t.Remote {
		return t, err
	}
	if engine == "innodb" && !strings.Contains(shown, "PARTITION BY") {
		implicit, err := findImplicitKeys(ctx, s, ident(b.Template, name), scratch, shown)
		if isServerError(err) {
			b.Uncopyable = fmt.Sprintf("the indexes of table %s cannot be examined: %v", ident(name), err)
		} else if err != nil {
			return t, err
		}
		t.Create, t.Finish = withImplicitKeys(t.Create, name, implicit)
	}
	exact, err := b.captureRows(ctx, s, &t, info.columns)
	if err != nil {
		return t, err
	}
	sorted := !slices.ContainsFunc(info.indexes, func(x index) bool { return !x.sorted() })
	// The other engines put new rows where deleted ones were.
	t.Comparable = engine == "innodb" && sorted && exact
	if err := b.captureCounter(ctx, s, &t, info.columns); err != nil {
		return t, err
	}
	return t, a.captureHidden(ctx, s, b, &t, info.indexes)
}

// captureRows digests the table's rows. It reports whether the digest is exact,
// which it is unless some row has a value of a type that is not one of exactKinds.
func (b *blueprint) captureRows(ctx context.Context, s session, t *table, columns []column) (exact bool, err error) {
	var names, values []string
	inexact := []string{"FALSE"}
	if t.History && !slices.ContainsFunc(columns, column.isPeriodBound) {
		names = []string{"row_start", "row_end"}
	}
	for _, c := range columns {
		if c.generation == "" || c.isPeriodBound() {
			names = append(names, ident(c.name))
		} else if !strings.Contains(c.extra, "STORED") {
			continue
		}
		values = append(values, exactValue(c))
		if !exactKinds[c.kind] {
			inexact = append(inexact, ident(c.name)+" IS NOT NULL")
		}
	}
	t.Columns, t.Values = strings.Join(names, ", "), strings.Join(values, ", ")
	var content digest
	if err := s.scan(ctx, []string{t.selectValues(b.Template, b.nameOf(*t))}, content.add); err != nil {
		return false, err
	}
	t.Rows, t.Bytes, t.Digest = content.rows, content.bytes, content.sum()
	if t.Rows == 0 || len(inexact) == 1 {
		return true, nil
	}
	found, err := s.query(ctx, "SELECT 1 FROM "+ident(b.Template, b.nameOf(*t))+" WHERE "+strings.Join(inexact, " OR ")+" LIMIT 1")
	return len(found) == 0, err
}

// captureCounter sets the table's Gap and Later.
func (b *blueprint) captureCounter(ctx context.Context, s session, t *table, columns []column) error {
	i := slices.IndexFunc(columns, func(c column) bool { return strings.Contains(c.extra, "auto_increment") })
	if i < 0 {
		return nil
	}
	counted, shown := ident(columns[i].name), b.Definitions[t.Object]
	last, err := s.query(ctx, "SELECT MAX("+counted+") FROM "+t.allRows(b.Template, b.nameOf(*t)))
	if err != nil {
		return err
	}
	t.Gap = shown.Counter > 0 && last[0][0] != strconv.FormatUint(shown.Counter-1, 10)
	storedByCounter := strings.Contains(shown.SQL, "\n  PRIMARY KEY ("+counted+")") && !strings.Contains(shown.SQL, "PARTITION BY")
	switch {
	case !t.Comparable || !storedByCounter || len(b.triggersOn(b.nameOf(*t))) > 0:
	case t.Rows == 0:
		t.Later = "TRUE"
	default:
		t.Later = counted + " > " + last[0][0]
	}
	return nil
}
