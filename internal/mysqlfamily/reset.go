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

// restoreRows refills each table whose rows or counter differ from the
// template's. It reads the counters if they are nil. No session may be able to
// reach the database.
//
// No log of changes is sound: each that the servers keep misses cascades,
// rolled-back inserts or prepared statements. So it reads the state itself.
func (b *blueprint) restoreRows(ctx context.Context, s session, name string, counters []uint64) error {
	changed, err := b.compareRows(ctx, s, name)
	if err != nil {
		return err
	}
	if counters == nil {
		if counters, err = b.readCounters(ctx, s, name); err != nil {
			return err
		}
	}
	var statements []string
	var triggers []int
	for i, t := range b.Tables {
		tableName, counter := b.Objects[t.Object].Name, b.Definitions[t.Object].Counter
		if !changed[i] && !t.Holes && counters[i] == counter {
			continue
		}
		// TRUNCATE fires no trigger, and restarts the counter.
		statements = append(statements, "TRUNCATE TABLE "+ident(name, tableName))
		if t.Rows > 0 {
			for _, trigger := range b.find(func(o object) bool { return o.Kind == kindTrigger && o.Table == tableName }) {
				statements = append(statements, "DROP TRIGGER "+ident(name, b.Objects[trigger].Name))
				triggers = append(triggers, trigger)
			}
			statements = append(statements, b.copyRows(name, t))
		} else {
			// Open it again. Until then MySQL shows no counter.
			statements = append(statements, "DO (SELECT 1 FROM "+ident(name, tableName)+" LIMIT 1)")
		}
		if t.Gap {
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", ident(name, tableName), counter))
		}
	}
	if err := s.exec(ctx, statements...); err != nil || len(triggers) == 0 {
		return err
	}
	return s.within(ctx, name, func() error { return b.createPrograms(ctx, s, name, triggers) })
}

// compareDefinitions returns the counter of each of the blueprint's Tables, or
// errChanged.
func (b *blueprint) compareDefinitions(ctx context.Context, s session, name string) ([]uint64, error) {
	objects, err := listObjects(ctx, s, name)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(objects, b.Objects) {
		return nil, errChanged
	}
	definitions, err := showObjects(ctx, s, name, objects)
	if err != nil {
		return nil, err
	}
	for i, got := range definitions {
		if want := b.Definitions[i]; got.SQL != b.in(name, want.SQL) || got.Settings != want.Settings {
			return nil, errChanged
		}
	}
	counters := make([]uint64, len(b.Tables))
	for i, t := range b.Tables {
		counters[i] = definitions[t.Object].Counter
	}
	return counters, nil
}

// readCounters returns the counter of each of the blueprint's Tables.
func (b *blueprint) readCounters(ctx context.Context, s session, name string) ([]uint64, error) {
	rows, err := s.query(ctx, "SELECT table_name, auto_increment FROM information_schema.tables WHERE table_schema = "+literal(name)+" AND auto_increment > 1")
	if err != nil {
		return nil, err
	}
	byName := make(map[string]uint64, len(rows))
	for _, row := range rows {
		if byName[row[0]], err = strconv.ParseUint(row[1], 10, 64); err != nil {
			return nil, err
		}
	}
	counters := make([]uint64, len(b.Tables))
	for i, t := range b.Tables {
		counters[i] = byName[b.Objects[t.Object].Name]
	}
	return counters, nil
}

// probesPerQuery keeps a UNION within the server's stack.
const probesPerQuery = 100

// compareRows reports which of the blueprint's Tables hold other rows than the
// template's. It reads at most one row more than a table was seeded with.
func (b *blueprint) compareRows(ctx context.Context, s session, name string) ([]bool, error) {
	// A session that has ended can still be rolling back. Seeing its rows makes
	// the reset wait for it, and not the next test.
	statements := []string{"SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "START TRANSACTION READ ONLY"}
	var seeded []int
	var probes []string
	for i, t := range b.Tables {
		switch source := ident(name, b.Objects[t.Object].Name); {
		case t.Holes:
		case t.Rows == 0:
			probes = append(probes, fmt.Sprintf("(SELECT %d FROM %s LIMIT 1)", i, source))
		default:
			seeded = append(seeded, i)
			statements = append(statements, t.selectValues(source)+" LIMIT "+strconv.Itoa(t.Rows+1))
		}
	}
	for chunk := range slices.Chunk(probes, probesPerQuery) {
		statements = append(statements, strings.Join(chunk, " UNION ALL "))
	}

	changed := make([]bool, len(b.Tables))
	contents := make([]digest, len(seeded))
	_, err := s.scan(ctx, append(statements, "COMMIT"), func(result int, row []sql.RawBytes) {
		if result < len(seeded) {
			contents[result].add(result, row)
		} else if i, err := strconv.Atoi(string(row[0])); err == nil {
			changed[i] = true
		}
	})
	for result, i := range seeded {
		changed[i] = contents[result].sum() != b.Tables[i].Digest
	}
	return changed, err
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
