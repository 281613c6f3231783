package fly

import (
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func randomBytes(tx *service.Tx, n int) []byte {
	random, _ := hex.DecodeString(tx.NewID()[:2*n]) // an id is hexadecimal
	return random
}

var crockford = base32.NewEncoding("0123456789ABCDEFGHJKMNPQRSTVWXYZ")

// newULID returns the 26 characters of a version's or an event's id: the time
// in milliseconds, then 80 seeded bits.
func newULID(tx *service.Tx) string {
	// Encoding 160 bits and dropping the first 30 leaves the 128 right-aligned.
	var padded [20]byte
	binary.BigEndian.PutUint64(padded[2:], uint64(max(tx.Now().UnixMilli(), 0)))
	copy(padded[10:], randomBytes(tx, 10))
	return crockford.EncodeToString(padded[:])[6:]
}

// nowInSeconds returns the current time as Fly writes it, in whole seconds.
func nowInSeconds(tx *service.Tx) time.Time { return tx.Now().Truncate(time.Second) }
