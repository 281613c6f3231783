package mysqlfamily

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
)

// errChanged says that a used database differs from a fresh one in more than
// its rows and counters.
var errChanged = errors.New("its definitions, privileges or statistics have changed")

// A difference is how a table's rows differ from the template's.
type difference int

const (
	same     difference = iota
	appended            // the template's rows, then more
	rewritten
)

// A repair is what makes a used database's rows and counters fresh.
type repair struct {
	statements []string
	alters     uint64 // how many of them are ALTER TABLE
	triggers   []int  // the objects that they drop, to be created afterwards
}

// planRepair compares the database's rows and counters with the template's. No
// session may be able to reach the database.
//
// No log of changes is sound: each that the servers keep misses cascades,
// rolled-back inserts or prepared statements. So it reads the state itself.
func (b *blueprint) planRepair(ctx context.Context, s session, name string, truncateCost uint64) (r repair, err error) {
	differences, counters, err := b.compareRows(ctx, s, name)
	if err != nil {
		return r, err
	}
	var opens []string
	for i, t := range b.Tables {
		tableName, counter := b.Objects[t.Object].Name, b.Definitions[t.Object].Counter
		target, recount := ident(name, tableName), counters[tableName] != counter
		switch {
		case differences[i] == same && !recount:
			continue
		case differences[i] != rewritten && t.Later != "" && counters[tableName] < counter+truncateCost+uint64(t.Rows):
			r.add("DELETE FROM " + target + " WHERE " + t.Later)
		default:
			// TRUNCATE fires no trigger, and restarts the counter.
			r.add("TRUNCATE TABLE " + target)
			if recount = t.Gap; t.Rows > 0 {
				for _, trigger := range b.triggersOn(tableName) {
					r.add("DROP TRIGGER " + ident(name, b.Objects[trigger].Name))
					r.triggers = append(r.triggers, trigger)
				}
				r.add(b.copyRows(name, t))
			}
		}
		if recount {
			r.add(fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", target, max(counter, 1)))
			r.alters++
		}
		opens = append(opens, "(SELECT 1 FROM "+target+" LIMIT 1)")
	}
	// Open them again, so that the test need not. Until then MySQL shows no counter.
	for chunk := range slices.Chunk(opens, tablesPerQuery) {
		r.add("DO " + strings.Join(chunk, ", "))
	}
	return r, nil
}

func (r *repair) add(statement string) { r.statements = append(r.statements, statement) }

// compareDefinitions returns errChanged unless the database has the blueprint's
// objects and no others.
func (b *blueprint) compareDefinitions(ctx context.Context, s session, name string) error {
	objects, err := listObjects(ctx, s, name)
	if err != nil {
		return err
	}
	if !slices.Equal(objects, b.Objects) {
		return errChanged
	}
	definitions, err := showObjects(ctx, s, name, objects)
	if err != nil {
		return err
	}
	for i, got := range definitions {
		if want := b.Definitions[i]; got.SQL != b.in(name, want.SQL) || got.Settings != want.Settings {
			return errChanged
		}
	}
	return nil
}

// tablesPerQuery keeps a statement within the server's stack.
const tablesPerQuery = 100

// compareRows returns how each of the blueprint's Tables differs from the
// template's, and by name each counter that is past 1. It reads at most one row
// more than a table was seeded with.
func (b *blueprint) compareRows(ctx context.Context, s session, name string) ([]difference, map[string]uint64, error) {
	// A session that has ended can still be rolling back. Seeing its rows makes
	// the reset wait for it, and not the next test.
	statements := []string{"SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "START TRANSACTION READ ONLY"}
	differences := make([]difference, len(b.Tables))
	var seeded []int
	var probes []string
	for i, t := range b.Tables {
		switch source := ident(name, b.Objects[t.Object].Name); {
		case t.Holes:
			differences[i] = rewritten
		case t.Rows == 0:
			probes = append(probes, fmt.Sprintf("(SELECT %d FROM %s LIMIT 1)", i, source))
		default:
			seeded = append(seeded, i)
			statements = append(statements, t.selectValues(source)+" LIMIT "+strconv.Itoa(t.Rows+1))
		}
	}
	for chunk := range slices.Chunk(probes, tablesPerQuery) {
		statements = append(statements, strings.Join(chunk, " UNION ALL "))
	}

	// The counters come last, because only an open table is sure to show its own.
	statements = append(statements, "COMMIT",
		"SELECT table_name, auto_increment FROM information_schema.tables WHERE table_schema = "+literal(name)+" AND auto_increment > 1")

	contents := make([]digest, len(seeded))
	counters := map[string]uint64{}
	err := s.scan(ctx, statements, func(result int, row []sql.RawBytes) {
		switch {
		case result >= len(seeded) && len(row) == 2:
			counters[string(row[0])], _ = strconv.ParseUint(string(row[1]), 10, 64) // the column is a BIGINT UNSIGNED
		case result >= len(seeded):
			i, _ := strconv.Atoi(string(row[0])) // the probe's own number
			differences[i] = appended
		case contents[result].rows == b.Tables[seeded[result]].Rows:
			differences[seeded[result]] = appended
		default:
			contents[result].add(result, row)
		}
	})
	for result, i := range seeded {
		if contents[result].sum() != b.Tables[i].Digest {
			differences[i] = rewritten
		}
	}
	return differences, counters, err
}

// selectValues reads the table's rows from source, in the order that it stores them in.
func (t table) selectValues(source string) string {
	return "SELECT " + t.Values + " FROM " + source + " USE INDEX ()"
}

// A digest identifies a sequence of rows. The zero value is that of none.
type digest struct {
	rows   int
	bytes  int64
	hash   hash.Hash
	buffer []byte
}

func (d *digest) add(_ int, row []sql.RawBytes) {
	if d.hash == nil {
		d.hash = sha256.New()
	}
	d.rows++
	d.buffer = d.buffer[:0]
	for _, value := range row {
		length := int64(len(value))
		if value == nil {
			length = -1
		}
		d.buffer = append(binary.AppendVarint(d.buffer, length), value...)
	}
	d.bytes += int64(len(d.buffer))
	d.hash.Write(d.buffer)
}

func (d *digest) sum() (sum [sha256.Size]byte) {
	if d.hash != nil {
		d.hash.Sum(sum[:0])
	}
	return sum
}
