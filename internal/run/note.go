package run

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// Kind is what a note is about.
type Kind string

// The kinds of note.
const (
	Container Kind = "container"
	Volume    Kind = "volume"
	Network   Kind = "network"
	Image     Kind = "image"
	Directory Kind = "directory"
	// Group stands for everything that has its name in the group label. Another program
	// creates those things, so they have no notes of their own.
	Group Kind = "group"
	// Database is a database that is kept, or will be if its test fails. This note is only
	// there to be shown to the user. The reaper drops the database because of its server's
	// Databases note.
	Database Kind = "database"
	// Databases stands for all the run's databases on one shared server.
	Databases Kind = "databases"
	// Shared is a shared server that the run uses. It is not idle while the run lives.
	Shared Kind = "shared"
	// Draft is a shared volume that the run is still filling.
	Draft Kind = "draft"
	// labelled stands for anything that another container API made with the run's labels.
	labelled Kind = "labelled"
)

// Stage is the state of a note's resource. It is stored as the note's file extension, so
// that a rename changes it atomically.
type Stage string

// The stages of a note.
const (
	Pending      Stage = ".pending" // the engine may still be creating it
	Made         Stage = ".made"
	Kept         Stage = ".kept"    // kept for a failed test; only pruning removes it
	onlyKeptLeft Stage = ".swept"   // for Databases: all but the kept ones have been dropped
	offered      Stage = ".offered" // for Databases: the run has ended, and the next on that server may take them over
)

var noteName = regexp.MustCompile(`^[0-9a-f]{16}\.(pending|made|kept|swept|offered)$`)

// Note says that a run owns one resource on one engine.
type Note struct {
	Kind     Kind            `json:"kind"`
	Name     string          `json:"name,omitempty"` // for Databases, the server's container
	Test     string          `json:"test,omitempty"`
	Written  time.Time       `json:"written"`
	Endpoint engine.Endpoint `json:"endpoint"`
	EngineID string          `json:"engineId,omitempty"`
	Emulated bool            `json:"emulated,omitempty"`
	Reap     []string        `json:"reap,omitempty"`
	Prune    []string        `json:"prune,omitempty"`
	Access   *Access         `json:"access,omitempty"` // for a Database; the first release wrote none
	Keep     []string        `json:"keep,omitempty"`

	Stage Stage  `json:"-"`
	stem  string // the file's path without its extension
}

// NotePending notes that test is about to create the named resource. The caller must call
// [Note.Advance] when the engine has made it, and [Note.Forget] when it is certainly gone.
func (r *Run) NotePending(e *engine.Engine, kind Kind, name, test string) (*Note, error) {
	return r.write(e, Note{Kind: kind, Name: name, Test: test, Stage: Pending})
}

// NoteMade notes a resource with no pending stage, because its creation cannot go on after
// this process has died.
func (r *Run) NoteMade(e *engine.Engine, kind Kind, name, test string) (*Note, error) {
	return r.write(e, Note{Kind: kind, Name: name, Test: test, Stage: Made})
}

// Server says how to drop a run's databases on a shared server. The commands
// run inside its container, with the container's environment.
type Server struct {
	Container string   // its id
	Reap      []string // drops the run's databases, except the kept ones
	Prune     []string // drops the kept ones too
	// HandsOver says that the next run on the server can take over what this one leaves.
	// The caller must then call [Run.BlockHandover] for each database that cannot wait for that.
	HandsOver bool
}

// NoteServer notes that the run is about to make databases on a server. A
// repeated call for one server does nothing.
func (r *Run) NoteServer(e *engine.Engine, s Server) error {
	if err := r.noteOnce(e, Note{Kind: Databases, Name: s.Container, Reap: s.Reap, Prune: s.Prune, Stage: Made}); err != nil {
		return err
	}
	if !s.HandsOver {
		r.BlockHandover(s.Container, true)
	}
	lastUse(s.Container).Write([]byte(r.ID))
	return nil
}

// NoteLabels notes that another API is given the run's labels.
func (r *Run) NoteLabels(e *engine.Engine) error {
	return r.noteOnce(e, Note{Kind: labelled, Stage: Made})
}

// NoteUse notes that the run is about to use the shared server of this name or id.
func (r *Run) NoteUse(e *engine.Engine, name string) error {
	return r.noteOnce(e, Note{Kind: Shared, Name: name, Stage: Made})
}

// InUse reports whether a live run of this user has noted the use of a shared server. To
// be safe, it also reports true if the records cannot be read.
func InUse(server string) bool {
	records, err := Records()
	return err != nil || slices.ContainsFunc(records, func(r Record) bool {
		notes, err := r.Notes()
		return (err != nil || slices.ContainsFunc(notes, func(n *Note) bool { return n.Kind == Shared && n.Name == server })) && r.Alive()
	})
}

func (r *Run) noteOnce(e *engine.Engine, n Note) error {
	key := e.Endpoint().Host + " " + string(n.Kind) + " " + n.Name
	if _, noted := r.noted.Load(key); noted {
		return nil
	}
	// Two goroutines may both write a note, which is harmless. What matters is that neither
	// returns before a note exists.
	if _, err := r.write(e, n); err != nil {
		return err
	}
	r.noted.Store(key, true)
	return nil
}

func (r Record) write(e *engine.Engine, n Note) (*Note, error) {
	n.Written, n.stem = time.Now(), r.path(RandomID())
	n.Endpoint, n.EngineID, n.Emulated = e.Endpoint(), e.Info().ID, e.Emulated()
	data, err := json.Marshal(n)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(n.file(), data, 0o600); err != nil {
		return nil, state.Unwritable(r.Dir, err)
	}
	return &n, nil
}

func (n *Note) file() string { return n.stem + string(n.Stage) }

// Advance moves the note to another stage.
func (n *Note) Advance(stage Stage) error {
	if err := rename(n.file(), n.stem+string(stage)); err != nil {
		return state.Unwritable(filepath.Dir(n.stem), err)
	}
	n.Stage = stage
	return nil
}

// Forget removes the note.
func (n *Note) Forget() error { return ignoreMissing(remove(n.file())) }

// Notes returns the record's notes. A note whose process died while writing it has no
// Kind, and its resource was never created.
func (r Record) Notes() ([]*Note, error) {
	entries, err := readDir(r.Dir)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	var notes []*Note
	for _, entry := range entries {
		if !noteName.MatchString(entry.Name()) {
			continue
		}
		n, err := readNote(r.path(entry.Name()))
		if os.IsNotExist(err) {
			continue // a live run has renamed or removed it
		} else if err != nil {
			return nil, err
		}
		notes = append(notes, n)
	}
	return notes, nil
}

func readNote(path string) (*Note, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	n := new(Note)
	if json.Unmarshal(data, n) != nil {
		n = new(Note)
	}
	n.Stage = Stage(filepath.Ext(path))
	n.stem = strings.TrimSuffix(path, string(n.Stage))
	return n, nil
}
