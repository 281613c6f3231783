package sqldb

import (
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

func TestAForbiddenMessageIsCaughtHoweverItsBytesArrive(t *testing.T) {
	t.Parallel()
	// A message is its length, Q for SQL or D for data, and its text.
	message := func(kind byte, text string) []byte { return append([]byte{byte(len(text)), kind}, text...) }
	harmless := slices.Concat(message('Q', "SELECT 1; SELECT 'FORBIDDEN'"), message('D', "FORBIDDEN"), message('Q', ""))
	stream := slices.Concat(harmless, message('Q', "name\x00SELECT 1; -- why\nFORBIDDEN\x00"))
	for size := 1; size <= len(stream); size++ {
		i := &interceptor{
			syntax:    sqlscript.Postgres,
			forbidden: func(statement string) bool { return strings.HasPrefix(statement, "FORBIDDEN") },
			frame: func(start []byte) (size, sql int) {
				if len(start) < 2 {
					return 0, 0
				} else if start[1] == 'Q' {
					sql = 2
				}
				return 2 + int(start[0]), sql
			},
		}
		allow, sent := i.inspector(), 0
		for chunk := range slices.Chunk(stream, size) {
			if !allow(chunk) {
				break
			}
			sent += len(chunk)
		}
		if !i.caught.Load() || sent == len(stream) || sent < len(stream)-size {
			t.Errorf("in chunks of %d, the server got %d of %d bytes, want all but the last chunk", size, sent, len(stream))
		}
	}
}
