package mysqlfamily

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// CommandCounts reads how often each kind of statement has run on the whole
// server: from any session, prepared or in a program, and even if it failed.
const CommandCounts = "SHOW GLOBAL STATUS LIKE 'Com_%'"

// CountChanges adds up the statements that can change a definition, or leave a
// prepared XA transaction. It counts any kind that is not known to be harmless.
func CountChanges(counts [][]string) (sum uint64) {
	for _, row := range counts {
		kind, isCommand := strings.CutPrefix(row[0], "Com_")
		if family, _, _ := strings.Cut(kind, "_"); isCommand && !harmless[kind] && !harmlessFamilies[family] {
			count, _ := strconv.ParseUint(row[1], 10, 64)
			sum += count
		}
	}
	return sum
}

// These statements change nothing, or only what every reset inspects. When one
// of them runs other statements, as CALL does, the server counts those too.
var (
	harmlessFamilies = set("select insert update delete replace load truncate show set do stmt ha " +
		"begin commit rollback savepoint release lock unlock kill call prepare execute dealloc grant revoke signal resignal get")
	harmless = set("admin_commands change_db empty_query multi compound_sql create_user drop_user xa_recover")
)

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// A ddlTracker lets a reset skip the comparison of a database's definitions. It
// uses the server's statement counts to prove that nobody has changed a definition,
// in any database, since they were last compared.
type ddlTracker struct {
	verifiedAt sync.Map // by database: the count of changes just before its definitions were last verified

	// The server also counts the statements by which we set a counter or move tables,
	// so they are subtracted. The locks keep them from running while the counts are read.
	counters, moves sync.RWMutex
	ignored         atomic.Uint64
}

// changes returns the result of CountChanges, without the ignored statements. It
// returns 0 if it cannot tell: when the server does not count, or while tables are
// moving, which takes longer than comparing definitions. A real count is never 0,
// since making a template is a change.
//
// If b has tables and nothing else, creating and dropping databases is left out too.
// Dropping a copy of b removes tables, and a reset fails if one is missing.
func (d *ddlTracker) changes(ctx context.Context, s session, b *blueprint) (uint64, error) {
	d.counters.Lock()
	defer d.counters.Unlock()
	if !d.moves.TryLock() {
		return 0, nil
	}
	defer d.moves.Unlock()
	counts, err := s.query(ctx, CommandCounts)
	if len(b.Tables) > 0 && len(b.Objects) == 1+len(b.Tables) { // the database is an object too
		counts = slices.DeleteFunc(counts, func(row []string) bool { return row[0] == "Com_create_db" || row[0] == "Com_drop_db" })
	}
	ignored := d.ignored.Load()
	return max(CountChanges(counts), ignored) - ignored, err
}

// ignoreCounters calls run, and leaves out of the count the given number of its
// statements, which must only set counters.
func (d *ddlTracker) ignoreCounters(statements uint64, run func() error) error {
	return d.ignore(&d.counters, statements, run)
}

// ignoreMove is ignoreCounters for statements that move tables to another database.
func (d *ddlTracker) ignoreMove(statements uint64, run func() error) error {
	return d.ignore(&d.moves, statements, run)
}

func (d *ddlTracker) ignore(lock *sync.RWMutex, statements uint64, run func() error) error {
	if statements == 0 {
		return run()
	}
	lock.RLock()
	defer lock.RUnlock()
	err := run()
	if err == nil {
		d.ignored.Add(statements)
	}
	return err
}

// markVerified records the count at which the database was verified. Without a
// count it keeps the earlier one, which still proves as much as it did.
func (d *ddlTracker) markVerified(name string, changes uint64) {
	if changes != 0 {
		d.verifiedAt.Store(name, changes)
	}
}

func (d *ddlTracker) forget(name string) { d.verifiedAt.Delete(name) }

// inherit counts the database name as verified when from was.
func (d *ddlTracker) inherit(from, name string) {
	if changes, ok := d.verifiedAt.Load(from); ok {
		d.verifiedAt.Store(name, changes)
	}
}

// unchanged reports whether the count of changes is the same as when the database
// was last verified.
func (d *ddlTracker) unchanged(name string, changes uint64) bool {
	then, _ := d.verifiedAt.Load(name)
	return changes != 0 && then == changes
}
