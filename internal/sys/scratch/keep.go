package scratch

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
)

// Database describes the database in a kept directory, for zukhruf ps and
// connect. It is stored as the content of the file keptName.
type Database struct {
	Test   string   `json:"test"`
	Path   string   `json:"path"`
	URL    string   `json:"url"`
	Client []string `json:"client"` // the command that opens it
}

// Keep lets the directory outlive the process, until `zukhruf prune` finds it among the [Prunable].
func (d *Dir) Keep(db Database) error {
	defer d.stopWatch()
	return errors.Join(markKept(d.Path, db), d.lock.Close())
}

// KeepOnCrash asks the crash reporter to keep the directory and to print message, if this
// process crashes before the directory is removed or kept.
func (d *Dir) KeepOnCrash(db Database, message string) (err error) {
	d.stopWatch, err = crash.Watch(db.Test, dirToKeep{d.Path, db, message})
	return err
}

// KeptDatabase returns what [Dir.Keep] was told about dir. It reports false for
// a directory that was abandoned, or was kept with no description.
func KeptDatabase(dir string) (db Database, ok bool) {
	data, err := os.ReadFile(filepath.Join(dir, keptName))
	return db, err == nil && json.Unmarshal(data, &db) == nil
}

func markKept(dir string, db Database) error {
	data, err := json.Marshal(db)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, keptName), data, 0o600)
}

func kept(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, keptName))
	return err == nil
}

func init() { crash.Declare[dirToKeep]() }

type dirToKeep struct {
	Dir      string
	Database Database
	Message  string
}

func (k dirToKeep) Protect() func() { return DelayRemoval(k.Dir) }

func (k dirToKeep) AfterCrash(context.Context) (string, error) {
	return k.Message, markKept(k.Dir, k.Database)
}

// Owner identifies the process that made dir.
func Owner(dir string) string {
	owner, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(dir), prefix), "-")
	return owner
}

// DelayRemoval keeps the watchdog from removing dir after its owner has died, until release is
// called. It is for the crash reporter.
func DelayRemoval(dir string) (release func()) { return layout.Share(dir) }
