package server

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Access says how a person reaches a kept database.
type Access struct {
	Database string
	URL      string
	Port     int // the published port in URL

	Container string
	// Client is the command that zukhruf connect runs in the container, with ClientEnv.
	Client, ClientEnv []string

	noun string // as in [SharedOptions]
}

// Keeping is a plan to keep a test's database if the test fails or the process
// crashes. It is made when the test gets the database, and only if the user has
// asked for failed tests' fixtures to be kept.
type Keeping struct {
	message   string    // says how to reach the kept database
	note      *run.Note // nil on an existing server, which has no record
	stopWatch func()
	settled   sync.Once // only the first of Keep and Cancel takes effect
}

// PrepareKeeping makes the plan for a database in a container, and notes it in
// the run's record. zukhruf ps will list the database as name. For keepCommand,
// see [run.Run.NoteDatabase].
func PrepareKeeping(e *engine.Engine, owner fixture.Owner, name string, a Access, keepCommand []string) (*Keeping, error) {
	r, err := run.Current()
	if err != nil {
		return nil, err
	}
	access := run.Access{URL: a.URL, Forward: e.ForwardCommand(a.Port), Container: a.Container, Client: a.Client, ClientEnv: a.ClientEnv}
	k := &Keeping{message: fmt.Sprintf("kept %s %s at %s%s\n`zukhruf connect %s` opens it, and `zukhruf prune` removes it",
		cmp.Or(a.noun, databaseNoun), a.Database, a.URL, engine.ForwardAdvice(access.Forward), name)}
	if k.note, err = r.NoteDatabase(e, name, owner.Name(), access, keepCommand); err != nil {
		return nil, err
	}
	k.stopWatch, err = k.note.KeepOnCrash(k.message)
	return k, err
}

// Keep records that the database is kept, and tells the test. It does nothing after Cancel.
func (k *Keeping) Keep(end fixture.Ending) (err error) {
	k.settled.Do(func() {
		if k.stopWatch(); k.note != nil {
			err = k.note.Advance(run.Kept)
		}
		if err == nil {
			end.Log(k.message)
		}
	})
	return err
}

// Cancel drops the plan, because the database is being removed. It does nothing
// after Keep, or if k is nil.
func (k *Keeping) Cancel() {
	if k == nil {
		return
	}
	k.settled.Do(func() {
		if k.stopWatch(); k.note != nil {
			_ = k.note.Forget() // if this fails, the reaper removes the note
		}
	})
}
