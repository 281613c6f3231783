package emulator

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// shortID returns the first 12 digits of an id, as the engine displays it.
func shortID(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
}

// stableID returns an id that is the same in every emulator.
func stableID(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func validID(id string) bool { return len(id) == 64 && strings.Trim(id, "0123456789abcdef") == "" }

// newContainerID returns an unused id. It skips any that a test has taken with
// Seed.
func newContainerID(tx *service.Tx) string {
	for {
		id := tx.NewID()
		if _, taken := containers.Get(tx, id); !taken {
			return id
		}
	}
}
