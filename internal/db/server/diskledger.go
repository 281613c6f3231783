package server

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// The names of a diskLedger's files start with these. They are a stored format.
const (
	entryFile = "entry." // holds an entry as JSON
	ownerFile = "owner." // is locked while that admin session is open
)

// diskLedger is a [sessionLedger] in a folder of this machine, for a server that
// cannot hold one. It has no templates, so Add and Swap need not be atomic: at
// worst two processes drop the same part.
type diskLedger struct {
	dir  string
	lock *flock.Flock
}

func openDiskLedger(dir, session string) (*diskLedger, error) {
	l := &diskLedger{dir: dir, lock: flock.New(filepath.Join(dir, ownerFile+session))}
	return l, l.lock.Lock()
}

// Entries also removes the files of sessions that were killed.
func (l *diskLedger) Entries(ctx context.Context) (entries []ledger.Entry, err error) {
	files, err := os.ReadDir(l.dir)
	for _, file := range files {
		if name, ok := strings.CutPrefix(file.Name(), entryFile); ok {
			if e, ok := l.read(name); ok {
				entries = append(entries, e)
			}
		} else if id, ok := strings.CutPrefix(file.Name(), ownerFile); ok {
			// A new file may be about to be locked.
			if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
				if alive, err := l.Alive(ctx, id); err == nil && !alive {
					_ = os.Remove(filepath.Join(l.dir, file.Name())) // the next session tries again
				}
			}
		}
	}
	return entries, err
}

// read reports false if the entry has gone, or its file is not one that we wrote.
func (l *diskLedger) read(name string) (e ledger.Entry, ok bool) {
	text, err := os.ReadFile(filepath.Join(l.dir, entryFile+name))
	if err != nil || json.Unmarshal(text, &e) != nil {
		return e, false
	}
	_, ours := partMadeAt(name)
	return e, ours && e.Name == name
}

// write replaces the file in one step, so that a kill never leaves half an entry.
func (l *diskLedger) write(e ledger.Entry) error {
	text, _ := json.Marshal(e) // strings and numbers always encode
	draft := l.lock.Path() + "." + e.Name
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(l.dir, entryFile+e.Name))
}

func (l *diskLedger) Add(_ context.Context, e ledger.Entry) (bool, error) {
	if _, taken := l.read(e.Name); taken {
		return false, nil
	}
	err := l.write(e)
	return err == nil, err
}

func (l *diskLedger) Swap(_ context.Context, old, next ledger.Entry) (bool, error) {
	if e, ok := l.read(old.Name); !ok || e.State != old.State || e.Owner != old.Owner {
		return false, nil
	}
	err := l.write(next)
	return err == nil, err
}

func (l *diskLedger) Remove(_ context.Context, e ledger.Entry) error {
	if err := os.Remove(filepath.Join(l.dir, entryFile+e.Name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Alive reports whether a process holds the session's lock.
func (l *diskLedger) Alive(_ context.Context, id string) (bool, error) {
	probe := flock.New(filepath.Join(l.dir, ownerFile+id), flock.SetFlag(os.O_RDWR))
	defer probe.Close()
	free, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, err
}

// Close ends the session.
func (l *diskLedger) Close() error {
	// Windows cannot remove a file that is open, so the lock goes first.
	return errors.Join(l.lock.Close(), os.Remove(l.lock.Path()))
}
