package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/ssh"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Directory implements docker.Directory.
type Directory struct {
	Path  string
	files directoryFiles
	owned *ownership
}

// NewDirectory makes an empty directory on the engine's host.
func NewDirectory(ctx context.Context, owner fixture.Owner, e *engine.Engine) (*Directory, error) {
	return acquire(ctx, owner, e, "directory", func(a *acquisition) (*Directory, error) {
		if err := e.RefuseOnKubernetes("Engine.Directory"); err != nil {
			return nil, err
		}
		place, err := a.engine.Placement(ctx)
		if err != nil {
			return nil, err
		}
		remote := a.engine.Endpoint().Scheme() == "ssh"
		if !remote && !place.SharesDisk {
			return nil, fmt.Errorf("Engine.Directory cannot write to the host of the engine at %s; use Options.Files or a Volume", a.engine.Endpoint().Host)
		}
		note, err := a.run.NoteMade(a.engine, run.Directory, a.run.NewName(), a.test)
		if err != nil {
			return nil, err
		}
		a.owned = own(note, func(ctx context.Context) error { return a.run.RemoveDirectory(ctx, note) })
		if remote {
			files := a.engine.RemoteDirectory(note.Name)
			a.owned.path = files.Path
			if err = files.Make(ctx); errors.Is(err, ssh.ErrNoShell) {
				a.owned = nil // nothing was made, and no removal could ever succeed
				return nil, errors.Join(err, note.Forget())
			}
			return &Directory{Path: files.Path, files: files, owned: a.owned}, err
		}
		a.owned.path, err = a.run.MakeDirectory(note)
		return &Directory{Path: a.owned.path, files: localFiles(a.owned.path), owned: a.owned}, err
	})
}

// Cleanup implements docker.Directory.Cleanup.
func (d *Directory) Cleanup(ctx context.Context) error { return d.owned.remove(ctx) }

// Mkdir implements docker.Directory.Mkdir.
func (d *Directory) Mkdir(ctx context.Context, name string) error {
	if err := checkInside(name); err != nil {
		return err
	}
	return d.files.Mkdir(ctx, name)
}

// WriteFile implements docker.Directory.WriteFile.
func (d *Directory) WriteFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error {
	if err := checkInside(name); err != nil {
		return err
	}
	return d.files.WriteFile(ctx, name, content, cmp.Or(mode, 0o644))
}

// ReadFile implements docker.Directory.ReadFile.
func (d *Directory) ReadFile(ctx context.Context, name string) ([]byte, error) {
	if err := checkInside(name); err != nil {
		return nil, err
	}
	return d.files.ReadFile(ctx, name)
}

// Chmod implements docker.Directory.Chmod.
func (d *Directory) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	if err := checkInside(name); err != nil {
		return err
	}
	return d.files.Chmod(ctx, name, mode)
}

// Symlink implements docker.Directory.Symlink.
func (d *Directory) Symlink(ctx context.Context, target, name string) error {
	if err := checkInside(name); err != nil {
		return err
	}
	return d.files.Symlink(ctx, target, name)
}

func checkInside(name string) error {
	if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return fmt.Errorf("%q: fixture paths must stay inside their directory", name)
	}
	return nil
}

// directoryFiles is a directory of this machine, or of a host behind ssh.
type directoryFiles interface {
	Mkdir(ctx context.Context, name string) error
	WriteFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error
	ReadFile(ctx context.Context, name string) ([]byte, error)
	Chmod(ctx context.Context, name string, mode fs.FileMode) error
	Symlink(ctx context.Context, target, name string) error
}
