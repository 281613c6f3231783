package emulator

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// short is the form of an id that the engine shows to people.
func short(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
}

// hash returns an id that is the same in every emulator.
func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func validID(id string) bool { return len(id) == 64 && strings.Trim(id, "0123456789abcdef") == "" }

// newContainerID passes over an id that a test has seeded.
func newContainerID(tx *service.Tx) string {
	for {
		id := tx.NewID()
		if _, taken := containers.Get(tx, id); !taken {
			return id
		}
	}
}
