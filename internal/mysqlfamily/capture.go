package mysqlfamily

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

// A blueprint is all that a process needs, besides the rows in the template's
// tables, to build a fresh database or to tell how a used one differs from it.
// It is a stored format.
type blueprint struct {
	Template string // the database that it was captured from, as its SQL spells it

	Objects     []object
	Definitions []definition // of Objects, as every fresh database shows them

	Tables    []table
	Sequences []string // statements that create and position them
	Programs  []int    // indexes of the Objects that are routines, views and triggers, in creation order
	Grants    []string // what the schema granted to accounts of its own

	// Resettable is false if a test or the passing of time can change a
	// database in a way that reset cannot see.
	Resettable bool
}

// A table is how to create and fill one table.
type table struct {
	Object  int    // index in the blueprint's Objects
	Create  string // less its counter
	Columns string // those that hold stored values
	Values  string // expressions that show those values in full
	History bool   // system-versioned

	// Holes is true of engines that put new rows where deleted ones were, so
	// that equal rows do not prove an equal table.
	Holes bool

	// Moved, if set, is the name under which the template keeps the rows.
	Moved string

	Rows   int
	Bytes  int64
	Digest [sha256.Size]byte
	Gap    bool // the counter is not the one that inserting the rows leaves

	// Later, if set, is a condition that selects all rows stored after the seeded
	// ones. Deleting them has no effect besides.
	Later string
}

// engines says, for each engine whose rows can be copied, whether it has Holes.
// The others keep their rows elsewhere, or none.
var engines = map[string]bool{"innodb": false, "myisam": true, "aria": true, "memory": true, "csv": true, "archive": true, "rocksdb": false}

// capture describes the migrated database name. It drops the database's events,
// revokes its grants and moves its rows aside, so that those never change again.
func capture(ctx context.Context, s session, name string) (*blueprint, error) {
	b := &blueprint{Template: name, Resettable: true}
	var err error
	if b.Objects, err = listObjects(ctx, s, name); err != nil {
		return nil, err
	}
	if b.Definitions, err = showObjects(ctx, s, name, b.Objects); err != nil {
		return nil, err
	}
	for i, o := range b.Objects {
		switch o.Kind {
		case kindEvent:
			b.Resettable = false
			err = s.exec(ctx, "DROP EVENT IF EXISTS "+ident(name, o.Name))
		case kindSequence:
			b.Resettable = false
			err = b.captureSequence(ctx, s, i)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", strings.ToLower(o.Kind), ident(o.Name), err)
		}
	}
	if b.Grants, err = takeGrants(ctx, s, name); err != nil {
		return nil, fmt.Errorf("reading its grants: %w", err)
	}
	// A test can log in to those accounts without telling us.
	b.Resettable = b.Resettable && len(b.Grants) == 0
	b.orderPrograms()
	if err := b.captureTables(ctx, s); err != nil {
		return nil, err
	}
	return b, b.moveRows(ctx, s)
}

// moveRows renames the seeded tables. No database can refuse an administrator, so
// a pool that the schema's code has left could otherwise write to all later copies.
func (b *blueprint) moveRows(ctx context.Context, s session) error {
	var renames []string
	for i := range b.Tables {
		if t := &b.Tables[i]; t.Rows > 0 {
			t.Moved = lease.NamePrefix + "rows_" + strconv.Itoa(i)
			renames = append(renames, ident(b.Template, b.Objects[t.Object].Name)+" TO "+ident(b.Template, t.Moved))
		}
	}
	if len(renames) == 0 {
		return nil
	}
	return s.exec(ctx, "RENAME TABLE "+strings.Join(renames, ", "))
}

// captureSequence draws a value, because nothing else shows how far into its
// cache a sequence has come.
func (b *blueprint) captureSequence(ctx context.Context, s session, i int) error {
	source := ident(b.Template, b.Objects[i].Name)
	b.Sequences = append(b.Sequences, b.Definitions[i].SQL)
	state, err := s.query(ctx, "SELECT next_not_cached_value, start_value, cycle_count FROM "+source)
	if err != nil {
		return err
	}
	next, start, round := state[0][0], state[0][1], state[0][2]
	if next == start && round == "0" {
		return nil
	}
	drawn, err := s.query(ctx, "SELECT NEXTVAL("+source+")")
	if err == nil {
		next = drawn[0][0]
	} else if !refused(err, errSequenceExhausted) {
		return err
	}
	b.Sequences = append(b.Sequences, fmt.Sprintf("DO SETVAL(%s, %s, 0, %s)", ident(b.Objects[i].Name), next, round))
	return nil
}

// orderPrograms puts routines before the views that call them, and views after
// those that they select from.
func (b *blueprint) orderPrograms() {
	views := map[string]int{}
	var triggers []int
	for i, o := range b.Objects {
		switch o.Kind {
		case kindDatabase, kindTable, kindSequence, kindEvent:
		case kindView:
			views[ident(b.Template, o.Name)] = i
		case kindTrigger:
			triggers = append(triggers, i)
		default:
			b.Programs = append(b.Programs, i)
		}
	}
	var add func(view string)
	add = func(view string) {
		i, pending := views[view]
		if !pending {
			return
		}
		delete(views, view)
		for _, name := range qualifiedName.FindAllString(b.Definitions[i].SQL, -1) {
			add(name)
		}
		b.Programs = append(b.Programs, i)
	}
	for _, o := range b.Objects {
		add(ident(b.Template, o.Name))
	}
	b.Programs = append(b.Programs, triggers...)
}

func (b *blueprint) captureTables(ctx context.Context, s session) error {
	rows, err := s.query(ctx, "SELECT table_name, column_name, data_type, extra, generation_expression FROM information_schema.columns"+
		" WHERE table_schema = "+literal(b.Template)+" ORDER BY ordinal_position")
	if err != nil {
		return err
	}
	columns := map[string][]column{}
	for _, row := range rows {
		columns[row[0]] = append(columns[row[0]], column{name: row[1], kind: row[2], extra: row[3], generation: row[4]})
	}
	for i, o := range b.Objects {
		if o.Kind != kindTable {
			continue
		}
		t, err := b.captureTable(ctx, s, i, columns[o.Name])
		if err != nil {
			return fmt.Errorf("table %s: %w", ident(o.Name), err)
		}
		b.Tables = append(b.Tables, t)
	}
	return nil
}

type column struct{ name, kind, extra, generation string }

// bound reports whether the column holds the start or the end of a row's version.
func (c column) bound() bool { return c.generation == "ROW START" || c.generation == "ROW END" }

func (b *blueprint) captureTable(ctx context.Context, s session, i int, columns []column) (table, error) {
	shown, source := b.Definitions[i], ident(b.Template, b.Objects[i].Name)
	t := table{Object: i, History: strings.Contains(shown.SQL[max(strings.Index(shown.SQL, "\n)"), 0):], " WITH SYSTEM VERSIONING")}
	var err error
	if t.Create, err = exactCreate(ctx, s, b.Template, b.Objects[i].Name, shown.SQL, columns); err != nil {
		return t, err
	}
	holes, local := engines[engineOf(shown.SQL)]
	t.Holes = holes
	b.Resettable = b.Resettable && local && !t.History
	if !local {
		return t, nil
	}

	var names, values []string
	var counted string
	if t.History && !slices.ContainsFunc(columns, column.bound) {
		names = []string{"row_start", "row_end"}
	}
	for _, c := range columns {
		if c.generation != "" && !c.bound() {
			continue
		}
		names = append(names, ident(c.name))
		values = append(values, exactValue(c))
		if strings.Contains(c.extra, "auto_increment") {
			counted = ident(c.name)
		}
	}
	t.Columns, t.Values = strings.Join(names, ", "), strings.Join(values, ", ")
	if t.History {
		source += " FOR SYSTEM_TIME ALL"
	}

	var content digest
	if err := s.scan(ctx, []string{t.selectValues(source)}, content.add); err != nil {
		return t, err
	}
	t.Rows, t.Bytes, t.Digest = content.rows, content.bytes, content.sum()
	if counted == "" {
		return t, nil
	}
	last, err := s.query(ctx, "SELECT MAX("+counted+") FROM "+source)
	if err != nil {
		return t, err
	}
	t.Gap = shown.Counter > 0 && last[0][0] != strconv.FormatUint(shown.Counter-1, 10)
	storedByCounter := engineOf(shown.SQL) == "innodb" && strings.Contains(shown.SQL, "\n  PRIMARY KEY ("+counted+")") && !strings.Contains(shown.SQL, "PARTITION BY")
	switch {
	case !storedByCounter || strings.Contains(shown.SQL, "FULLTEXT") || len(b.triggersOn(b.Objects[i].Name)) > 0:
	case t.Rows == 0:
		t.Later = "TRUE"
	default:
		t.Later = counted + " > " + last[0][0]
	}
	return t, nil
}
