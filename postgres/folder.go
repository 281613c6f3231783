package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// renewIdentity returns a script that changes a data folder's system
// identifier, by which replication and backup tools tell servers apart.
// Postgres has no tool for that. The identifier is the first 8 bytes of
// pg_control, and is repeated at byte 24 of each WAL segment.
//
// The script XORs it with a random multiple of the CRC-32C polynomial. That
// leaves the control file's checksum valid, so the script need not know where
// each version stores the checksum.
func renewIdentity() string {
	change := make([]byte, 4, 8)
	for len(change) < 8 || change[7] >= 0x80 || change[0] == 0 { // the identifier is shown as a signed number
		change = change[:4]
		_, _ = rand.Read(change) // documented never to fail
		// A message followed by its CRC is a multiple of the polynomial, provided
		// that the CRC's usual inversions are left out.
		change = binary.LittleEndian.AppendUint32(change, ^crc32.Update(^uint32(0), crc32.MakeTable(crc32.Castagnoli), change))
	}
	var bytes strings.Builder
	for i, b := range change {
		fmt.Fprintf(&bytes, " $(($%d ^ %d))", i+1, b)
	}
	return `set -- $(od -An -v -tu1 -N8 global/pg_control)
identifier=$(printf '\\%03o'` + bytes.String() + `)
printf "$identifier" | dd of=global/pg_control conv=notrunc 2>/dev/null
for segment in pg_wal/0*; do printf "$identifier" | dd of="$segment" bs=24 seek=1 conv=notrunc 2>/dev/null; done`
}

func setPassword(ctx context.Context, db *sql.DB, c sqldb.Config, password string) error {
	_, err := db.ExecContext(ctx, "ALTER ROLE "+ident(c.User)+" PASSWORD "+literal(password))
	return err
}
