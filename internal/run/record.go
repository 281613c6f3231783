package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/sys/lockdir"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

const (
	formatVersion = 1
	recordsFolder = "docker-runs"
	headerFile    = "run.json"
	lockFile      = "lock"
)

var layout = lockdir.Layout{LockFile: lockFile}

var validID = regexp.MustCompile(`^[0-9a-f]{16}$`)

// errOtherRelease marks a record that this release must leave alone.
var errOtherRelease = errors.New("the record was written by another release")

// Record is the stored form of a run, live or dead.
type Record struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	Project string    `json:"project,omitempty"` // the folder where the run began
	Dir     string    `json:"-"`
}

type header struct {
	Version int `json:"version"`
	Record
}

// Records returns this user's records, except those that this release cannot read.
func Records() ([]Record, error) {
	root, err := state.Dir(recordsFolder)
	if err != nil {
		return nil, err
	}
	dirs, err := layout.List(root, func(dir string) bool { return validID.MatchString(filepath.Base(dir)) })
	if err != nil {
		return nil, err
	}
	var records []Record
	for _, dir := range dirs {
		record, err := read(dir)
		switch {
		case err == nil:
			records = append(records, record)
		case !errors.Is(err, errOtherRelease):
			Record{Dir: dir}.discardIfHalfMade()
		}
	}
	return records, nil
}

// Recorded reports whether the run has a record here, even one that this
// release cannot read.
func Recorded(id string) bool {
	root, err := state.Dir(recordsFolder)
	if err == nil {
		_, err = os.Lstat(filepath.Join(root, filepath.Base(id)))
	}
	return !errors.Is(err, fs.ErrNotExist)
}

func read(dir string) (Record, error) {
	data, err := readFile(filepath.Join(dir, headerFile))
	if err != nil {
		return Record{}, err
	}
	var h header
	if err := json.Unmarshal(data, &h); err != nil {
		if json.Valid(data) {
			return Record{}, errOtherRelease
		}
		return Record{}, err
	}
	if h.Version != formatVersion || h.ID != filepath.Base(dir) || !validID.MatchString(h.ID) {
		return Record{}, errOtherRelease
	}
	h.Dir = dir
	return h.Record, nil
}

func (r Record) path(name string) string { return filepath.Join(r.Dir, name) }

func (r Record) namePrefix() string { return NamePrefix + r.ID + "-" }

// Alive reports whether a process holds the run's lock.
func (r Record) Alive() bool { return layout.InUse(r.Dir) }

// discardIfHalfMade removes a record whose process died before it had written
// the header, or after it had removed it. Such a run owns nothing.
func (r Record) discardIfHalfMade() {
	lock, err := layout.Claim(r.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		_ = os.Remove(r.Dir) // only if it is empty
	}
	if err != nil {
		return
	}
	defer lock.Close()
	if _, err := read(r.Dir); err != nil {
		_ = r.discard(lock) // a record that holds anything else stays
	}
}

// discard removes a record that has no notes left, and releases its lock.
func (r Record) discard(lock *flock.Flock) error {
	defer lock.Close()
	entries, err := readDir(r.Dir)
	if err != nil {
		return ignoreMissing(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != headerFile && name != lockFile {
			return fmt.Errorf("%s is not ours to remove", r.path(name))
		}
	}
	if err := ignoreMissing(remove(r.path(headerFile))); err != nil {
		return err
	}
	if os.Remove(r.path(lockFile)) != nil {
		_ = lock.Close() // Windows cannot remove an open file
		_ = remove(r.path(lockFile))
	}
	return ignoreMissing(remove(r.Dir))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
