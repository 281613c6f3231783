package cli

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// keptEntry is a kept fixture: one that a run's record notes or, if Run is empty,
// a temporary directory or the SQLite database in one.
type keptEntry struct {
	Kind    run.Kind  `json:"kind"`
	Name    string    `json:"name"`
	Test    string    `json:"test,omitempty"`
	Run     string    `json:"run,omitempty"`
	Created time.Time `json:"created"`
	URL     string    `json:"url,omitempty"`
	Forward string    `json:"forward,omitempty"` // the ssh command that makes URL answer

	keptBy string // the run, or the process that made dir
	dir    string // the temporary directory

	// A database's client runs in its container or, if it has none, on this machine.
	client, clientEnv []string
	container         string
	endpoint          engine.Endpoint
}

// kindOfDatabase tells a SQL database from a part of another server, such as a bucket.
// Run records and ledgers hold both as databases.
func kindOfDatabase(name string) run.Kind {
	if inventory.IsPart(name) {
		return inventory.PartNoun
	}
	return run.Database
}

func keptByRun(n *run.Note, runID string) keptEntry {
	k := keptEntry{Kind: n.Kind, Name: n.Name, Test: n.Test, Run: runID, Created: n.Written, keptBy: runID, endpoint: n.Endpoint}
	if n.Kind == run.Database {
		k.Kind = kindOfDatabase(n.Name)
	}
	if a := n.Access; a != nil {
		k.URL, k.Forward, k.container, k.client, k.clientEnv = a.URL, a.Forward, a.Container, a.Client, a.ClientEnv
	}
	return k
}

func keptInDirectory(dir string) keptEntry {
	k := keptEntry{Kind: run.Directory, Name: dir, keptBy: scratch.Owner(dir), dir: dir}
	if info, err := os.Stat(dir); err == nil {
		k.Created = info.ModTime()
	}
	if db, ok := scratch.KeptDatabase(dir); ok {
		k.Kind, k.Name, k.Test, k.URL, k.client = run.Database, db.Path, db.Test, db.URL, db.Client
	}
	return k
}

// addKept lists the temporary directories, and puts all kept fixtures in order, oldest first.
func (s *survey) addKept() error {
	dirs, err := scratch.Prunable()
	for _, dir := range dirs {
		s.Kept = append(s.Kept, keptInDirectory(dir))
	}
	slices.SortFunc(s.Kept, func(a, b keptEntry) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
	return err
}

func (k keptEntry) String() string {
	if k.Test == "" {
		return string(k.Kind) + " " + k.Name
	}
	return "kept " + string(k.Kind) + " " + k.Name + " of " + k.Test
}
