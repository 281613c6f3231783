package mysqlfamily

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// A blueprint is all that a process needs, besides the rows in the template's
// tables, to build a fresh database or to find how a used one differs from it.
// It is stored with gob, so its field names, and those of the types in it, must
// stay.
type blueprint struct {
	Template  string // the database that holds the rows, and that the blueprint's SQL names
	Collation string // the database's default

	Objects     []object
	Definitions []definition // one for each of Objects, as a fresh database shows it

	Tables    []table
	Sequences []string // the statements that create the sequences and set their positions
	Programs  []int    // indexes of the Objects that are routines, views and triggers, in creation order
	Grants    []string // what the schema granted to accounts of its own

	// Created is the Unix time that the tables of every copy show as their
	// creation time. It is in the past, and ALTER TABLE replaces it with the
	// current time, so it reveals a change that a test made and then undid. It is
	// 0 on MariaDB, where a session cannot choose that time.
	Created int64

	// Uncopyable, if set, says why a copy of the database would differ from it.
	Uncopyable string
	// Resettable is false if a test or the passing of time can change a database
	// in a way that a reset cannot detect.
	Resettable bool
}

// A table says how to create and fill one table. Its "counter" is its next
// AUTO_INCREMENT value.
type table struct {
	Object  int    // index in the blueprint's Objects
	Create  string // its CREATE TABLE, without the counter
	Finish  string // if set, the ALTER TABLE clauses that must follow Create
	Columns string // the columns that take a value in an INSERT
	Values  string // expressions that show all stored values in full
	History bool   // it is system-versioned
	Remote  bool   // its engine keeps the rows elsewhere, or keeps none

	// Comparable says that two copies of the table behave the same if they have
	// the same Values in the same order. Any other table is emptied and refilled
	// at every reset.
	Comparable bool

	// Hidden describes the state that neither the definition nor the rows show.
	// It is empty for a table that has none.
	Hidden string
	// Stopwords holds the session settings under which its FULLTEXT indexes were
	// made.
	Stopwords string

	// Moved, if set, is the name of the template's table that holds the rows.
	Moved string

	Rows   int
	Bytes  int64
	Digest [sha256.Size]byte
	Gap    bool // inserting the rows would not leave the counter at the right value

	// Later, if set, is a condition that selects all rows stored after the seeded
	// ones. Deleting those rows has no side effects.
	Later string
}

// in returns SQL of the blueprint with name in place of the template's name.
func (b *blueprint) in(name, sql string) string { return strings.ReplaceAll(sql, b.Template, name) }

func (b *blueprint) nameOf(t table) string { return b.Objects[t.Object].Name }

// rowsName is the name under which a template keeps the rows of its table number i.
func rowsName(i int) string { return ledger.NamePrefix + "rows_" + strconv.Itoa(i) }

// events returns the indexes of the scheduled events. They are created only
// just before a test gets the database, because they would change a spare while
// it waits.
func (b *blueprint) events() []int {
	return b.find(func(o object) bool { return o.Kind == kindEvent })
}

func (b *blueprint) triggersOn(table string) []int {
	return b.find(func(o object) bool { return o.Kind == kindTrigger && o.Table == table })
}

// find returns the indexes of the objects that match.
func (b *blueprint) find(match func(object) bool) []int {
	var found []int
	for i, o := range b.Objects {
		if match(o) {
			found = append(found, i)
		}
	}
	return found
}

// blueprintTable is where a template keeps its blueprint, in one row. The row
// also has the number and size of a copy's files, once a copy has been built.
func blueprintTable(template string) string { return ident(template, ledger.NamePrefix+"blueprint") }

// store writes the blueprint into its template.
func (b *blueprint) store(ctx context.Context, s session) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(b); err != nil {
		return err
	}
	table := blueprintTable(b.Template)
	err := s.exec(ctx, "CREATE TABLE "+table+" (id INT PRIMARY KEY, content LONGBLOB NOT NULL, files INT, bytes BIGINT) ENGINE = InnoDB")
	if err == nil {
		_, err = s.conn.ExecContext(ctx, "INSERT INTO "+table+" (id, content) VALUES (1, ?)", encoded.Bytes())
	}
	return err
}

func loadBlueprint(ctx context.Context, s session, template string) (*blueprint, error) {
	var encoded []byte
	if err := s.conn.QueryRowContext(ctx, "SELECT content FROM "+blueprintTable(template)).Scan(&encoded); err != nil {
		return nil, err
	}
	b := new(blueprint)
	return b, gob.NewDecoder(bytes.NewReader(encoded)).Decode(b)
}
