// Package state finds the user's private state folder, and the locks in it by
// which processes take turns.
package state

import (
	"fmt"
	"os"
	"path/filepath"
)

// Dir returns the named folder under the user's state folder, and makes it.
func Dir(name string) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) { // the XDG rule: an empty or relative value is ignored
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("finding the state folder (set XDG_STATE_HOME): %w", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	dir := filepath.Join(base, "zukhruf-testing", name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", Unwritable(dir, err)
	}
	return dir, nil
}

// Unwritable explains a failure to write under dir.
func Unwritable(dir string, err error) error {
	return fmt.Errorf("cannot write to the state folder %s (XDG_STATE_HOME moves it): %w", dir, err)
}
