// Package sqlite gives each test a SQLite database file of its own, already
// migrated. It needs no engine and no cgo: the driver is modernc.org/sqlite.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// Options describe a database. The zero value is an empty one.
type Options struct {
	// Schema is applied once in a process, and the file that results is copied
	// for each test.
	Schema schema.Schema
	// Pragmas are set on every connection, those of the schema included. They
	// add to or replace the defaults: foreign_keys ON, busy_timeout 5000 and
	// synchronous OFF. Unless they or the schema choose a journal mode, the
	// handle's own pool keeps its rollback journal in memory.
	//
	// Migration files run with foreign keys off, as under their own tools,
	// unless foreign_keys is given here.
	Pragmas map[string]string
}

// New returns a fresh database in a file, at the handle's Path. Cleanup closes
// the handle's pool and removes the file's directory, WAL files and all.
func New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	keepRequested := acquire.KeepRequested(t)
	ctx, cancel := acquire.Context(t)
	defer cancel()
	h, dir, err := fresh(ctx, o)
	if err != nil {
		t.Fatalf("sqlite: %v", err)
	}
	kept := scratch.Database{Test: t.Name(), Path: h.Path, URL: h.URL, Client: []string{"sqlite3", h.Path}}
	acquire.Cleanup(t, "the SQLite database "+kept.Path, func(ctx context.Context) error {
		t.Helper()
		if acquire.Failed(t) && exists(kept.Path) && acquire.Keep(t) {
			t.Log(keptMessage(kept.Path))
			return errors.Join(h.DB.Close(), dir.Keep(kept))
		}
		return h.Cleanup(ctx)
	})
	if keepRequested {
		if err := dir.KeepOnCrash(kept, keptMessage(kept.Path)); err != nil {
			t.Fatalf("sqlite: %v", err)
		}
	}
	return h
}

func keptMessage(path string) string {
	return fmt.Sprintf("kept the SQLite database: sqlite3 %q\n`zukhruf prune` removes it", path)
}

func fresh(ctx context.Context, o Options) (*database.Handle, *scratch.Dir, error) {
	settings, err := withDefaults(o.Pragmas)
	if err != nil {
		return nil, nil, err
	}
	_, chosen := o.Pragmas["foreign_keys"]
	content, err := templates.get(ctx, o.Schema, settings, !chosen)
	if err != nil {
		return nil, nil, err
	}
	return create(content, settings)
}

// create writes a database file, and returns its handle without connecting.
func create(content []byte, settings pragmas) (*database.Handle, *scratch.Dir, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, nil, fmt.Errorf("making a temporary directory: %w", err)
	}
	path := filepath.Join(dir.Path, "test.sqlite")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return nil, nil, errors.Join(err, dir.Remove())
	}
	h, err := database.New(driverWith(settings), database.Handle{
		Path: path, Name: "main", DSN: dsn(path, settings), URL: fileURL("sqlite", path),
	}, func(context.Context) error { return dir.Remove() })
	if err != nil {
		return nil, nil, errors.Join(err, dir.Remove())
	}
	return h, dir, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
