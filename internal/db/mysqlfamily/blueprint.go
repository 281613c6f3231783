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
// tables, to build a fresh database or to tell how a used one differs from it.
// It is a stored format.
type blueprint struct {
	Template  string // the database that holds the rows, and that the blueprint's SQL names
	Collation string // the database's default

	Objects     []object
	Definitions []definition // of Objects, as every fresh database shows them

	Tables    []table
	Sequences []string // statements that create and position them
	Programs  []int    // indexes of the Objects that are routines, views and triggers, in creation order
	Grants    []string // what the schema granted to accounts of its own

	// Created is the Unix time that the tables of every copy show as their creation
	// time. It is in the past, and ALTER TABLE replaces it with the present, so it
	// reveals a change that a test made and undid. It is 0 on MariaDB, where a
	// session cannot choose that time.
	Created int64

	// Uncopyable, if set, says what the database has that a copy would lack.
	Uncopyable string
	// Resettable is false if a test or the passing of time can change a
	// database in a way that reset cannot see.
	Resettable bool
}

// A table is how to create and fill one table.
type table struct {
	Object  int    // index in the blueprint's Objects
	Create  string // less its counter
	Finish  string // if set, the ALTER TABLE clauses that must follow Create
	Columns string // those that take a value in an INSERT
	Values  string // expressions that show all stored values in full
	History bool   // system-versioned
	Remote  bool   // its engine keeps the rows elsewhere, or keeps none

	// Comparable says that a table with equal Values, in equal order, behaves
	// equally. Any other table is emptied and filled again at every reset.
	Comparable bool

	// Hidden describes the state that neither the definition nor the rows show.
	// It is empty for a table that has none.
	Hidden string
	// Stopwords are the session settings that its FULLTEXT indexes were made under.
	Stopwords string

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

// in returns the blueprint's SQL as it reads for the database name.
func (b *blueprint) in(name, sql string) string { return strings.ReplaceAll(sql, b.Template, name) }

func (b *blueprint) nameOf(t table) string { return b.Objects[t.Object].Name }

// rowsName is the name under which a template keeps the rows of its table number i.
func rowsName(i int) string { return ledger.NamePrefix + "rows_" + strconv.Itoa(i) }

// events are created just before a test gets the database, because they would
// change a spare while it waits.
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
