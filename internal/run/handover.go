package run

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// Reaping a run's databases means running a command in their server, which costs more CPU
// than ten tests. Under plain go test, each package is a run of its own, and usually
// leaves only a used database that it had no time to recycle. Any other process may drop
// or recycle such a database, and each does so when it starts on the server.
//
// So if a run has left nothing else, its watchdog waits a moment. If another run starts on
// the server in that time, that run takes over the job, and no command is needed. The last
// run of a suite has no successor, and its reaper drops whatever the others left.

// handoverTime is how long a run that has ended waits for a successor.
const handoverTime = time.Second

// handoverBlockers are the reasons why a run's databases must be reaped as soon as it ends.
type handoverBlockers struct {
	sync.Mutex
	keys map[string]bool
}

// BlockHandover says whether the run has something, named by key, that only its own reaper
// may drop, such as a test's database. Call it with true before that thing can exist.
func (r *Run) BlockHandover(key string, blocked bool) {
	if r.Joined() {
		return // the supervisor reaps the run, and never hands it over
	}
	b := &r.blockers
	b.Lock()
	defer b.Unlock()
	before := len(b.keys) > 0
	switch {
	case !blocked:
		delete(b.keys, key)
	case b.keys == nil:
		b.keys = map[string]bool{key: true}
	default:
		b.keys[key] = true
	}
	if after := len(b.keys) > 0; after != before {
		r.watchdog.tell(fmt.Sprintf(blockedLine, after))
	}
}

// lastUse is written whenever a run has noted its databases on the server.
func lastUse(container string) state.Hint { return state.Hint("the last run on " + container) }

// offerDatabases moves the notes of a run that has just ended to the stage offered, and
// reports whether there were any. The time of the offer is the file's modification time.
func (r Record) offerDatabases() (offeredAny bool, err error) {
	notes, err := r.Notes()
	for _, n := range notes {
		if n.Kind == Databases && n.Stage == Made {
			offeredAny = true
			err = errors.Join(err, os.Chtimes(n.file(), time.Time{}, time.Now()), n.Advance(offered))
		}
	}
	return offeredAny, err
}

// handover says what has become of an offered note.
func (n *Note) handover() (taken, waiting bool) {
	info, err := os.Stat(n.file())
	if n.Stage != offered || err != nil {
		return false, false
	}
	_, used := lastUse(n.Name).Read()
	return used.After(info.ModTime()), time.Since(info.ModTime()).Abs() < handoverTime
}
