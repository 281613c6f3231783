// Package run keeps the records that say what a run owns, and reaps what a
// dead run left.
//
// A record is a folder named by the run's id. It holds run.json, a lock file, and one note
// for each resource that the run owns. A note is written before its resource is created,
// and removed after the resource is removed. So a record with no notes can be reaped
// without an engine. The run is alive while a process holds the lock.
package run

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// The variables by which the supervisor gives test processes their run.
const (
	IDVariable  = "ZUKHRUF_TESTING_RUN_ID"
	DirVariable = "ZUKHRUF_TESTING_RUN_DIR"
)

// These differ for every run. They are read here, before the testing package starts to log
// reads, so that they stay out of the test cache's key.
var supervisedID, supervisedDir = os.Getenv(IDVariable), os.Getenv(DirVariable)

// Run is a live run that this process is part of.
type Run struct {
	Record
	lock     *flock.Flock
	watchdog *watchdog // nil in a process that joined another's run
	blockers handoverBlockers
	noted    sync.Map // what noteOnce has written
	recovery sync.Map // engine.Endpoint → *sync.Once
}

// current also keeps the lock and the watchdog's pipe from the collector,
// which would close them and have a live run reaped.
var current struct {
	sync.Mutex
	run *Run
}

// Current returns the run of this process: the supervisor's, or else one of
// its own, begun at the first call.
func Current() (*Run, error) {
	current.Lock()
	defer current.Unlock()
	if current.run != nil {
		return current.run, nil
	}
	var err error
	if supervisedID == "" && supervisedDir == "" {
		current.run, err = Begin()
	} else {
		current.run, err = join(supervisedID, supervisedDir)
	}
	return current.run, err
}

// Begin makes a new run, with a watchdog that reaps it when this process ends.
func Begin() (*Run, error) {
	root, err := state.Dir(recordsFolder)
	if err != nil {
		return nil, err
	}
	r, err := create(root)
	// Until it is locked, a new record looks abandoned, and a recovery may remove it.
	for attempt := 0; errors.Is(err, fs.ErrNotExist) && attempt < 10; attempt++ {
		r, err = create(root)
	}
	if err != nil {
		return nil, state.Unwritable(root, err)
	}
	if r.watchdog, err = startWatchdog(r.Dir); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the watchdog: %w", err), r.discard(r.lock))
	}
	return r, nil
}

func create(root string) (*Run, error) {
	id := RandomID()
	r := &Run{Record: Record{ID: id, Dir: filepath.Join(root, id), Started: time.Now()}}
	r.Project, _ = os.Getwd() // only shown to the user
	header, err := json.Marshal(header{Version: formatVersion, Record: r.Record})
	if err != nil {
		return nil, err
	}
	if r.lock, err = layout.Create(r.Dir); err != nil {
		return nil, err
	}
	if err := os.WriteFile(r.path(headerFile), header, 0o600); err != nil {
		_ = r.discard(r.lock) // err is the cause that matters
		return nil, err
	}
	return r, nil
}

func join(id, dir string) (*Run, error) {
	if id == "" || dir == "" {
		return nil, fmt.Errorf("%s and %s must be set together, as zukhruf-docker-tests sets them", IDVariable, DirVariable)
	}
	r := &Run{lock: layout.Lock(dir)}
	err := r.lock.RLock()
	if err == nil {
		r.Record, err = read(dir)
	}
	if err == nil && r.ID != id {
		err = fmt.Errorf("it belongs to the run %s", r.ID)
	}
	if err != nil {
		_ = r.lock.Close()
		return nil, fmt.Errorf("%s=%s is not the record of a live run %s: %w", DirVariable, dir, id, err)
	}
	return r, nil
}

// Joined reports whether another process began the run, as the supervisor does.
func (r *Run) Joined() bool { return r.watchdog == nil }

// Labels returns the labels that mark a resource as this run's.
func (r *Run) Labels() map[string]string { return label.OfRun(r.ID) }

// NamePrefix starts the name of everything that we name.
const NamePrefix = label.NamePrefix

// NewName returns a name that nothing has yet, and that shows its run.
func (r Record) NewName() string { return r.namePrefix() + RandomID() }

// RandomID returns 16 random hex digits.
func RandomID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return hex.EncodeToString(id[:])
}
