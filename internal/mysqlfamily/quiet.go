package mysqlfamily

import (
	"strconv"
	"strings"
	"sync"
)

// commandCounts reads how often each kind of statement has run on the whole
// server: from any session, prepared or in a program, and even if it failed.
const commandCounts = `SHOW GLOBAL STATUS LIKE 'Com\_%'`

// countChanges adds up the statements that can change a definition. A kind that
// it does not know is one of them.
func countChanges(counts [][]string) (sum uint64) {
	for _, row := range counts {
		kind := strings.TrimPrefix(row[0], "Com_")
		if family, _, _ := strings.Cut(kind, "_"); !harmless[kind] && !harmlessFamilies[family] {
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

// A quietLog remembers what countChanges said just before each database's
// definitions were last compared. While it says the same, they need no comparing.
type quietLog struct{ counts sync.Map }

func (q *quietLog) verified(name string, changes uint64) { q.counts.Store(name, changes) }
func (q *quietLog) forget(name string)                   { q.counts.Delete(name) }

func (q *quietLog) since(name string, changes uint64) bool {
	then, ok := q.counts.Load(name)
	return ok && then == changes
}
