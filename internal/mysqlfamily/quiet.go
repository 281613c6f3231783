package mysqlfamily

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// commandCounts reads how often each kind of statement has run on the whole
// server: from any session, prepared or in a program, and even if it failed.
const commandCounts = "SHOW GLOBAL STATUS LIKE 'Com_%'"

// countChanges adds up the statements that can change a definition. A kind that
// it does not know is one of them.
func countChanges(counts [][]string) (sum uint64) {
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
	harmlessFamilies = set("select insert update delete replace load truncate show set do stmt xa ha " +
		"begin commit rollback savepoint release lock unlock kill call prepare execute dealloc grant revoke signal resignal get")
	harmless = set("admin_commands change_db empty_query multi compound_sql create_user drop_user " +
		"create_temporary_table drop_temporary_table")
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
	readings sync.Map // by database: the reading just before its definitions were last found right

	// Our own statements that are counted as changes, though they change only a counter.
	begun, ended atomic.Uint64
}

// A reading is what countChanges said, with how many of our own statements had
// ended before it, and had begun by its end.
type reading struct{ changes, ended, begun uint64 }

func (q *quietLog) verified(name string, r reading) { q.readings.Store(name, r) }
func (q *quietLog) forget(name string)              { q.readings.Delete(name) }

// excuse calls run, which runs so many counted statements that change no definition.
func (q *quietLog) excuse(statements uint64, run func() error) error {
	q.begun.Add(statements)
	err := run()
	if err == nil {
		q.ended.Add(statements)
	}
	return err
}

// since reports whether each change since the database's last reading is one of
// ours. It excuses only those that must lie between the two readings.
func (q *quietLog) since(name string, now reading) bool {
	last, ok := q.readings.Load(name)
	if !ok || now.changes == 0 { // a server that counts has counted the database's creation
		return false
	}
	then := last.(reading)
	return now.changes == then.changes+max(now.ended, then.begun)-then.begun
}
