package postgres

import (
	"encoding/binary"
	"regexp"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

var protocol = &sqldb.Protocol{Frame: frame, ChangesSetting: changesSetting}

// frame implements sqldb.Protocol.Frame. A message starts with a type byte and
// a 4-byte length, which includes itself. The messages that open a connection
// have no type byte, so they start with the length's first byte, which is zero.
func frame(start []byte) (size, sql int) {
	const header = 5
	switch {
	case len(start) < header:
		return 0, 0
	case start[0] == 0:
		return max(int(binary.BigEndian.Uint32(start)), header), 0
	case start[0] == 'Q' || start[0] == 'P': // Query and Parse
		sql = header
	}
	return max(1+int(binary.BigEndian.Uint32(start[1:])&(1<<30-1)), header), sql
}

// alteration matches ALTER SYSTEM and ALTER ROLE anywhere in a statement, so
// also inside a DO block.
var alteration = regexp.MustCompile(`(?i)\balter\s+(?:system\b|(?:role|user)\s+("[^"]+"|[\w$]+)(\s+in\s+database\b)?)`)

func changesSetting(statement, administrator string) bool {
	if seedRows.MatchString(statement) {
		return false
	}
	for _, match := range alteration.FindAllStringSubmatch(statement, -1) {
		role, inOneDatabase := strings.ToLower(strings.Trim(match[1], `"`)), match[2] != ""
		switch role {
		case "", "all", "current_user", "current_role", "session_user", strings.ToLower(administrator):
			if !inOneDatabase {
				return true
			}
		}
	}
	return false
}
