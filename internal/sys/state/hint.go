package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// hintLife is how long a hint counts after it was last written.
const hintLife = time.Hour

// Hint is a small fact that one process leaves for this user's later ones, to save them
// work. Its value is a key. Any hint may be lost, so a reader must be able to do without
// it, and no method reports an error.
type Hint string

func (h Hint) path() (string, error) {
	dir, err := Dir("hints")
	return filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(h)))), err
}

// Read returns the hint's data and when it was written, or the zero time if there is none.
// The data may be cut short if another process is writing it.
func (h Hint) Read() (data []byte, written time.Time) {
	path, err := h.path()
	if err != nil {
		return nil, time.Time{}
	}
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()) > hintLife {
		return nil, time.Time{}
	}
	data, _ = os.ReadFile(path)
	return data, info.ModTime()
}

// Write stores the hint. Writing a new one also removes those that have expired.
func (h Hint) Write(data []byte) {
	path, err := h.path()
	if err != nil {
		return
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		removeExpiredHints(filepath.Dir(path))
	}
	_ = os.WriteFile(path, data, 0o600)
}

func removeExpiredHints(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > hintLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
