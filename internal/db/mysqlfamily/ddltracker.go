package mysqlfamily

import (
	"context"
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

	// The server counts our own ALTER TABLEs too, though they only set a counter, so
	// they are subtracted. mu keeps them from running while the counts are read.
	mu      sync.RWMutex
	ignored atomic.Uint64
}

// changes returns the result of CountChanges, without the ignored statements. It
// is 0 only if the server does not count, since making a template is a change.
func (d *ddlTracker) changes(ctx context.Context, s session) (uint64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	counts, err := s.query(ctx, CommandCounts)
	ignored := d.ignored.Load()
	return max(CountChanges(counts), ignored) - ignored, err
}

// ignore calls run, and leaves the given number of its statements out of the
// count. They must change no definition.
func (d *ddlTracker) ignore(statements uint64, run func() error) error {
	if statements == 0 {
		return run()
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	err := run()
	if err == nil {
		d.ignored.Add(statements)
	}
	return err
}

func (d *ddlTracker) markVerified(name string, changes uint64) { d.verifiedAt.Store(name, changes) }
func (d *ddlTracker) forget(name string)                       { d.verifiedAt.Delete(name) }

// unchanged reports whether the count of changes is the same as when the database
// was last verified.
func (d *ddlTracker) unchanged(name string, changes uint64) bool {
	then, _ := d.verifiedAt.Load(name)
	return changes != 0 && then == changes
}
