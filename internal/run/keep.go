package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine/kubernetes"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
)

const lockPoll = 5 * time.Millisecond

// Access says how the user reaches a database after its test has ended. It holds
// a password, which a record may do because it is private to the user.
type Access struct {
	URL       string   `json:"url"`
	Forward   string   `json:"forward,omitempty"` // on an SSH engine, the command that makes URL answer
	Container string   `json:"container"`         // its server's id
	Client    []string `json:"client"`            // the dialect's client, to run in that container
	ClientEnv []string `json:"clientEnv,omitempty"`
}

// NoteDatabase notes a database that is to be kept if its test fails. The caller must
// later advance the note to [Kept], or forget it. On a shared server, keep is the command
// that marks the database as kept, so that the reaper leaves it. [Note.KeepOnCrash] runs
// that command in the server's container after a crash.
func (r *Run) NoteDatabase(e *engine.Engine, name, test string, access Access, keep []string) (*Note, error) {
	return r.write(e, Note{Kind: Database, Name: name, Test: test, Access: &access, Keep: keep, Stage: Made})
}

// KeepOnCrash asks the crash reporter to keep the note's resource and to print message, if
// this process crashes before stop is called.
func (n *Note) KeepOnCrash(message string) (stop func(), err error) {
	return crash.Watch(n.Test, noteToKeep{File: n.file(), Message: message})
}

func init() { crash.Declare[noteToKeep]() }

type noteToKeep struct{ File, Message string }

func (k noteToKeep) Protect() func() { return Record{Dir: filepath.Dir(k.File)}.DelayReaping() }

func (k noteToKeep) AfterCrash(ctx context.Context) (string, error) {
	n, err := readNote(k.File)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil // the test had ended the fixture early
	} else if err != nil {
		return "", err
	}
	if err := n.KeepNow(ctx); err != nil {
		return "", fmt.Errorf("keeping %s %s: %w", n.Kind, n.Name, err)
	}
	return k.Message, nil
}

// KeepNow makes the note's resource outlive the run. It renames the note before it marks a
// database or a pod. Otherwise one could be kept with no note by which prune finds it.
func (n *Note) KeepNow(ctx context.Context) error {
	isPod := n.Kind == Container && n.Endpoint.Scheme() == kubernetes.Scheme
	if err := n.Advance(Kept); err != nil || n.Keep == nil && !isPod {
		return err
	}
	e, err := engine.Open(ctx, n.Endpoint)
	if err != nil {
		return err
	} else if isPod {
		return e.Cluster().Keep(ctx, n.Name, filepath.Base(filepath.Dir(n.file())))
	}
	_, err = sharedserver.OnServer(ctx, e, n.Access.Container, n.Keep)
	return err
}

// DelayReaping keeps a live run alive until release is called or this process ends.
func (r Record) DelayReaping() (release func()) { return layout.Share(r.Dir) }

// awaitReporters waits until the crash reporters of the run's processes have ended, since
// go test does not always wait for them. It returns the lock to reap with.
func (r *Run) awaitReporters() *flock.Flock {
	_ = r.lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), crash.Timeout)
	defer cancel()
	lock := layout.Lock(r.Dir)
	_, _ = lock.TryLockContext(ctx, lockPoll) // after the timeout, the run is reaped even if a process still holds the lock
	return lock
}

// AwaitReapers waits, until ctx ends, for the reapers of runs that have kept fixtures. It
// returns the ids of those runs that have ended. It does not wait for tests.
//
// A reaper holds its run's lock, so the run looks alive meanwhile. One that is slow to start
// can take the lock after AwaitReapers has returned, so trust the ids over [Record.Alive].
func AwaitReapers(ctx context.Context) (ended []string) {
	records, _ := Records() // the caller reads the records again, and reports any error
	for _, r := range records {
		notes, _ := r.Notes()
		if slices.ContainsFunc(notes, func(n *Note) bool { return n.Stage == Kept }) && r.awaitReaper(ctx) {
			ended = append(ended, r.ID)
		}
	}
	return ended
}

// awaitReaper reports whether the run's lock comes free. Tests share the lock, and a reaper
// does not. It looks several times, because the lock may be just passing from one to the other.
func (r Record) awaitReaper(ctx context.Context) bool {
	for range 20 {
		lock := layout.Lock(r.Dir)
		_, _ = lock.TryRLockContext(ctx, lockPoll)
		_ = lock.Close()
		if !r.Alive() {
			return true
		}
		time.Sleep(lockPoll)
	}
	return false
}
