package mysqlfamily

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// errChanged says that a database differs from a fresh one in a way that
// refilling its tables does not undo.
var errChanged = errors.New("it differs from a fresh database")

// A repair is the statements that restore a used database's rows and counters.
type repair struct {
	statements []string
	alters     uint64 // how many of them are ALTER TABLE
	triggers   []int  // the indexes of the triggers that they drop, which must be created again
}

// planRepair returns what would make the database name fresh, given how it differs.
func (b *blueprint) planRepair(name string, found comparison, truncateCost uint64) (r repair) {
	differences, counters := found.rows, found.counters
	var opens []string
	for i, t := range b.Tables {
		tableName, counter := b.nameOf(t), b.Definitions[t.Object].Counter
		target, recount := ident(name, tableName), counters[tableName] != counter
		setCounter := func() {
			r.add(fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", target, max(counter, 1)))
			r.alters++
		}
		switch {
		case differences[i] == same && !recount:
			continue
		case differences[i] != rewritten && t.Later != "" && counters[tableName] < counter+truncateCost+uint64(t.Rows):
			if r.add("DELETE FROM " + target + " WHERE " + t.Later); recount {
				setCounter()
			}
		default:
			// TRUNCATE fires no trigger, and restarts the counter. The rows come last,
			// because ALTER TABLE can make InnoDB forget how many there are.
			if r.add(t.withStopwords("TRUNCATE TABLE " + target)...); t.Gap {
				setCounter()
			}
			if t.Rows > 0 {
				for _, trigger := range b.triggersOn(tableName) {
					r.add("DROP TRIGGER " + ident(name, b.Objects[trigger].Name))
					r.triggers = append(r.triggers, trigger)
				}
				r.add(b.copyRows(name, t))
			}
		}
		opens = append(opens, "(SELECT 1 FROM "+target+" LIMIT 1)")
	}
	// Open the changed tables, so that the test need not. MySQL shows no counter
	// until a table is open.
	for chunk := range slices.Chunk(opens, tablesPerQuery) {
		r.add("DO " + strings.Join(chunk, ", "))
	}
	if r.alters > 0 && b.Created != 0 {
		r.statements = slices.Concat(b.backdate(), r.statements, []string{"SET timestamp = DEFAULT"})
	}
	return r
}

func (r *repair) add(statements ...string) { r.statements = append(r.statements, statements...) }

// errNotResettable says that a schema's databases are never reused.
var errNotResettable = errors.New("its schema has state that a reset cannot see")

func (a *admin) Move(ctx context.Context, l sqldb.Lease, name string) error {
	b, err := a.blueprint(ctx, l.Template)
	if err != nil {
		return err
	}
	if !b.Resettable {
		return errNotResettable
	}
	a.inheritChecks(l.Name, name)
	return a.withDatabaseLock(ctx, name, func(s session) error { return b.move(ctx, s, &a.ddl, l.Name, name) })
}

// inheritChecks lets the database name skip the checks that from could skip, since
// it gets the same tables. The definitions are always compared after a copy's first
// move, which shows that a move leaves them as they are.
func (a *admin) inheritChecks(from, name string) {
	if pages, ok := a.pagesAtLastCheck.Load(from); ok {
		a.pagesAtLastCheck.Store(name, pages)
	}
	if _, again := a.moved.Load(from); again {
		a.ddl.inherit(from, name)
	}
	a.moved.Store(name, true)
}

func (a *admin) Reset(ctx context.Context, l sqldb.Lease) error {
	b, err := a.blueprint(ctx, l.Template)
	if err != nil {
		return err
	}
	if !b.Resettable {
		return errNotResettable
	}
	if _, hadOtherUser := a.hadOtherUser.Load(l.Name); hadOtherUser {
		return errors.New("another user had a session in it, and could log in again")
	}
	return a.withSlowSession(ctx, func(s session) error {
		// Check definitions before rows. If an event that the test created is gone by
		// now, it has finished writing. If it is still there, the reset fails.
		if err := a.verifyDefinitions(ctx, s, b, l.Name); err != nil {
			return err
		}
		found, err := b.compareRows(ctx, s, l.Name, func(t table) bool { return t.Comparable })
		if err != nil || found.altered {
			return cmp.Or(err, errChanged)
		}
		r := b.planRepair(l.Name, found, a.truncateCost)
		if err := a.ddl.ignoreCounters(r.alters, func() error { return s.exec(ctx, r.statements...) }); err != nil {
			return err
		}
		if len(r.triggers) > 0 {
			if err := s.within(ctx, l.Name, func() error { return b.createPrograms(ctx, s, l.Name, r.triggers) }); err != nil {
				return err
			}
		}
		if err := b.compareHidden(ctx, s, l.Name); err != nil {
			return err
		}
		return a.checkFileSizes(ctx, s, b, l.Name, found.pages)
	})
}

// verifyDefinitions fails if a session can reach the database, or if it differs
// from a fresh one in more than rows and counters.
func (a *admin) verifyDefinitions(ctx context.Context, s session, b *blueprint, name string) error {
	results, err := eviction{name: name, reuse: true, then: []string{grantsQuery(name)}}.run(ctx, s)
	if err != nil || len(results[0]) > 0 {
		return cmp.Or(err, errChanged)
	}
	a.withoutLogin.Store(name, true) // a login would have a grant
	// An existing server may restart, or be one node of several, so its counts prove nothing.
	var changes uint64
	if !a.server.Existing {
		if changes, err = a.ddl.changes(ctx, s, b); err != nil || a.ddl.unchanged(name, changes) {
			return err
		}
	}
	results, err = s.queries(ctx, fmt.Sprintf(a.statistics, literal(name)), "XA RECOVER")
	if err != nil || len(results[0]) > 0 {
		return cmp.Or(err, errChanged)
	}
	if len(results[1]) > 0 {
		if err := checkUnlocked(ctx, s, name); err != nil {
			return err
		}
	}
	if err := b.compareDefinitions(ctx, s, name); err != nil {
		return err
	}
	a.ddl.markVerified(name, changes)
	return nil
}
