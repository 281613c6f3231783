package migration

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
)

// A digester hashes a list of strings. Each is preceded by its length, so that
// different lists cannot be confused.
type digester struct {
	hash   hash.Hash
	buffer [512]byte // avoids converting each whole string to bytes
}

func newDigester() *digester { return &digester{hash: sha256.New()} }

func (d *digester) add(parts ...string) {
	for _, part := range parts {
		d.hash.Write(binary.BigEndian.AppendUint64(d.buffer[:0], uint64(len(part))))
		for part != "" {
			n := copy(d.buffer[:], part)
			d.hash.Write(d.buffer[:n])
			part = part[n:]
		}
	}
}

func (d *digester) sum() string { return hex.EncodeToString(d.hash.Sum(nil)) }

func digest(parts ...string) string {
	d := newDigester()
	d.add(parts...)
	return d.sum()
}
