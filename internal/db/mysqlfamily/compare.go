package mysqlfamily

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// compareDefinitions returns errChanged unless the database has exactly the
// blueprint's objects, apart from its events.
func (b *blueprint) compareDefinitions(ctx context.Context, s session, name string) error {
	objects, err := listObjects(ctx, s, name)
	if err != nil {
		return err
	}
	expected := b.find(func(o object) bool { return o.Kind != kindEvent })
	if !slices.EqualFunc(objects, expected, func(o object, i int) bool { return o == b.Objects[i] }) {
		return fmt.Errorf("%w: it has other objects", errChanged)
	}
	definitions, err := showObjects(ctx, s, name, objects)
	if err != nil {
		return err
	}
	for i, got := range definitions {
		want := b.Definitions[expected[i]]
		if want.SQL, want.Counter = b.in(name, want.SQL), got.Counter; got != want {
			return fmt.Errorf("%w: it has %v, not %v", errChanged, got, want)
		}
	}
	return nil
}

// A difference is how a table's rows differ from the template's.
type difference int

const (
	same     difference = iota
	appended            // the template's rows, then more
	rewritten
)

// A comparison is how the tables of a database differ from the template's.
type comparison struct {
	rows     []difference      // one for each of the blueprint's Tables
	counters map[string]uint64 // by table; only those above 1
	altered  bool              // some table's creation time is not the blueprint's
	pages    uint64            // the value of pagesCreated
}

// tablesPerQuery keeps a statement small enough for the server's stack.
const tablesPerQuery = 100

// compareRows compares the tables for which read is true, and reports the
// others as rewritten. From each it reads at most one row more than it was
// seeded with. The caller must have shut all sessions out of the database.
//
// It reads the rows themselves, because the servers' logs of changes are
// incomplete: each misses cascades, rolled-back inserts or prepared statements.
func (b *blueprint) compareRows(ctx context.Context, s session, name string, read func(table) bool) (comparison, error) {
	// A session that has ended can still be rolling back. If we see its
	// uncommitted rows, the reset waits for the rollback. Otherwise the next test
	// would.
	statements := []string{"SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "START TRANSACTION READ ONLY"}
	found := comparison{rows: make([]difference, len(b.Tables)), counters: map[string]uint64{}}
	var seeded []int
	var probes []string
	for i, t := range b.Tables {
		switch {
		case !read(t):
			found.rows[i] = rewritten
		case t.Rows == 0:
			probes = append(probes, fmt.Sprintf("(SELECT %d FROM %s LIMIT 1)", i, ident(name, b.nameOf(t))))
		default:
			seeded = append(seeded, i)
			statements = append(statements, t.selectValues(name, b.nameOf(t))+" LIMIT "+strconv.Itoa(t.Rows+1))
		}
	}
	countersResult := len(seeded)
	for chunk := range slices.Chunk(probes, tablesPerQuery) {
		statements = append(statements, strings.Join(chunk, " UNION ALL "))
		countersResult++
	}
	altered := "FALSE"
	if b.Created != 0 {
		altered = fmt.Sprintf("(table_type = 'BASE TABLE' AND create_time <> FROM_UNIXTIME(%d))", b.Created)
	}
	// Read the counters after the rows, because a table may not show its counter
	// until it has been opened.
	statements = append(statements, "COMMIT",
		"SELECT table_name, auto_increment, "+altered+" FROM information_schema.tables"+
			" WHERE table_schema = "+literal(name)+" AND (auto_increment > 1 OR "+altered+")",
		pagesCreated)

	number := func(digits sql.RawBytes) uint64 {
		n, _ := strconv.ParseUint(string(digits), 10, 64) // each is an unsigned integer or NULL
		return n
	}
	contents := make([]digest, len(seeded))
	err := s.scan(ctx, statements, func(result int, row []sql.RawBytes) {
		switch {
		case result > countersResult:
			found.pages = number(row[0])
		case result == countersResult:
			found.counters[string(row[0])] = number(row[1])
			found.altered = found.altered || number(row[2]) != 0
		case result >= len(seeded):
			found.rows[number(row[0])] = appended
		case contents[result].rows == b.Tables[seeded[result]].Rows:
			found.rows[seeded[result]] = appended
		default:
			contents[result].add(result, row)
		}
	})
	for result, i := range seeded {
		if contents[result].sum() != b.Tables[i].Digest {
			found.rows[i] = rewritten
		}
	}
	return found, err
}

// selectValues returns the query that reads the rows of the table
// database.name, in their stored order.
func (t table) selectValues(database, name string) string {
	return "SELECT " + t.Values + " FROM " + t.allRows(database, name) + " USE INDEX ()"
}
