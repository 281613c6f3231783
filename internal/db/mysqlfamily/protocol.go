package mysqlfamily

import (
	"regexp"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

var protocol = &sqldb.Protocol{Frame: frame, ChangesSetting: func(statement, _ string) bool { return setsGlobal.MatchString(statement) }}

var setsGlobal = regexp.MustCompile(`(?is)^(?:/\*M?!\d*)?\s*SET\s+(?:.*,\s*)?(?:@@)?(?:GLOBAL|PERSIST|PERSIST_ONLY)\b`)

// frame reads the header of a packet: a length in three bytes, and a sequence
// number that is 0 in a command. The command's code follows.
func frame(start []byte) (size, sql int) {
	const header, query, prepare = 4, 0x03, 0x16
	if len(start) <= header {
		return 0, 0
	}
	if start[3] == 0 && (start[4] == query || start[4] == prepare) {
		sql = header + 1
	}
	return header + (int(start[0]) | int(start[1])<<8 | int(start[2])<<16), sql
}
