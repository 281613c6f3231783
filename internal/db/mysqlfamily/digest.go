package mysqlfamily

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"hash"
)

// A digest is the hash of a sequence of rows. The zero value is that of no
// rows.
type digest struct {
	rows   int
	bytes  int64
	hash   hash.Hash
	buffer []byte
}

func (d *digest) add(_ int, row []sql.RawBytes) {
	if d.hash == nil {
		d.hash = sha256.New()
	}
	d.rows++
	d.buffer = d.buffer[:0]
	for _, value := range row {
		length := int64(len(value))
		if value == nil {
			length = -1
		}
		d.buffer = append(binary.AppendVarint(d.buffer, length), value...)
	}
	d.bytes += int64(len(d.buffer))
	d.hash.Write(d.buffer)
}

func (d *digest) sum() (sum [sha256.Size]byte) {
	if d.hash != nil {
		d.hash.Sum(sum[:0])
	}
	return sum
}
