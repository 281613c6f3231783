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
// prepared XA transaction. A kind that it does not know is one of them.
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

// These statements change only what every reset inspects, if anything. Those
// that run other statements are counted as the others too.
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

// A quietLog spares a reset the comparison of definitions when the server's
// counts prove that nobody has changed one, in any database, since the last.
type quietLog struct {
	levels sync.Map // by database: the level just before its definitions were last found right

	// Our own ALTER TABLEs are counted as changes, though they change only a
	// counter. None is under way during a reading, so each is in it or not.
	turn    sync.RWMutex
	excused atomic.Uint64
}

// level returns the number of changes that are not excused, or 0 if the server
// does not count: one that does has counted the creation of a template.
func (q *quietLog) level(ctx context.Context, s session) (uint64, error) {
	q.turn.Lock()
	defer q.turn.Unlock()
	counts, err := s.query(ctx, CommandCounts)
	excused := q.excused.Load()
	return max(CountChanges(counts), excused) - excused, err
}

// excuse calls run, which runs so many counted statements that change no definition.
func (q *quietLog) excuse(statements uint64, run func() error) error {
	if statements == 0 {
		return run()
	}
	q.turn.RLock()
	defer q.turn.RUnlock()
	err := run()
	if err == nil {
		q.excused.Add(statements)
	}
	return err
}

func (q *quietLog) verified(name string, level uint64) { q.levels.Store(name, level) }
func (q *quietLog) forget(name string)                 { q.levels.Delete(name) }

// since reports whether the level is as it was when the database was last verified.
func (q *quietLog) since(name string, level uint64) bool {
	then, _ := q.levels.Load(name)
	return level != 0 && then == level
}
