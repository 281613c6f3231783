package server

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// A part's name is a stored format. After the prefix come hexadecimal digits: the
// minute when it was made, a random number, and a checksum of all before it. The
// checksum shows that we gave the name, even where no ledger lists it.
const (
	minuteEnd   = len(inventory.PartPrefix) + 7
	randomEnd   = minuteEnd + 11
	partNameLen = randomEnd + 6
)

// NewPartName returns a name that no other part has.
func NewPartName() string { return PartNameAt(time.Now()) }

// PartNameAt returns a new name for a part that is made at the given time.
func PartNameAt(made time.Time) string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return withChecksum(fmt.Sprintf("%s%07x%x", inventory.PartPrefix, made.Unix()/60, random)[:randomEnd])
}

func withChecksum(start string) string {
	return fmt.Sprintf("%s%x", start, sha256.Sum256([]byte(start)))[:partNameLen]
}

// partMadeAt returns when the part was made. It reports false unless we gave the name.
func partMadeAt(name string) (time.Time, bool) {
	if len(name) != partNameLen || !inventory.IsPart(name) || name != withChecksum(name[:randomEnd]) {
		return time.Time{}, false
	}
	minute, err := strconv.ParseInt(name[len(inventory.PartPrefix):minuteEnd], 16, 64)
	return time.Unix(minute*60, 0), err == nil
}
