package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/ssh"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Directory is a directory on the engine's host, for a [Mount]. Any user in a
// container can write to it. Its methods take slash-separated names, which
// cannot leave it, through a link either.
type Directory struct {
	Path  string
	files directoryFiles
	owned *ownership
}

// NewDirectory makes an empty directory on the engine's host.
func NewDirectory(ctx context.Context, owner fixture.Owner, e *engine.Engine) (*Directory, error) {
	return acquire(ctx, owner, e, "directory", func(a *acquisition) (*Directory, error) {
		place, err := a.engine.Placement(ctx)
		if err != nil {
			return nil, err
		}
		remote := a.engine.Endpoint().Scheme() == "ssh"
		if !remote && !place.SharesDisk {
			return nil, fmt.Errorf("Engine.Directory cannot write to the host of the engine at %s; use Options.Files or a Volume", a.engine.Endpoint().Host)
		}
		note, err := a.run.Own(a.engine, run.Directory, a.run.NewName(), a.test)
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

// Cleanup removes the directory early, whoever wrote to it. It may be repeated.
func (d *Directory) Cleanup(ctx context.Context) error { return d.owned.remove(ctx) }

// Mkdir makes a folder and its parents, which any user can write to.
func (d *Directory) Mkdir(ctx context.Context, name string) error {
	if err := checkInside(name); err != nil {
		return err
	}
	return d.files.Mkdir(ctx, name)
}

// WriteFile writes a file in an existing folder, with exactly this mode,
// whatever the umask. A mode of 0 means 0644.
func (d *Directory) WriteFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error {
	if err := checkInside(name); err != nil {
		return err
	}
	return d.files.WriteFile(ctx, name, content, cmp.Or(mode, 0o644))
}

// ReadFile returns a file's content.
func (d *Directory) ReadFile(ctx context.Context, name string) ([]byte, error) {
	if err := checkInside(name); err != nil {
		return nil, err
	}
	return d.files.ReadFile(ctx, name)
}

// Chmod sets a file's mode. The name "." is the directory itself.
func (d *Directory) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	if err := checkInside(name); err != nil {
		return err
	}
	return d.files.Chmod(ctx, name, mode)
}

// Symlink makes name a link to target, which may be any path, since a container
// resolves it in its own file system.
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

type localFiles string

func (l localFiles) Mkdir(ctx context.Context, name string) error {
	return l.within(ctx, func(root *os.Root) error {
		made := ""
		for part := range strings.SplitSeq(name, "/") {
			made = filepath.Join(made, part)
			if info, err := root.Stat(made); err == nil && info.IsDir() {
				continue
			}
			if err := root.MkdirAll(made, 0o777); err != nil {
				return err
			}
			if err := root.Chmod(made, 0o777); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l localFiles) WriteFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error {
	return l.within(ctx, func(root *os.Root) error {
		if err := root.WriteFile(name, content, 0o600); err != nil {
			return err
		}
		return root.Chmod(name, mode)
	})
}

func (l localFiles) ReadFile(ctx context.Context, name string) (content []byte, err error) {
	err = l.within(ctx, func(root *os.Root) (err error) {
		content, err = root.ReadFile(name)
		return err
	})
	return content, err
}

func (l localFiles) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return l.within(ctx, func(root *os.Root) error { return root.Chmod(name, mode) })
}

func (l localFiles) Symlink(ctx context.Context, target, name string) error {
	return l.within(ctx, func(root *os.Root) error { return root.Symlink(target, name) })
}

func (l localFiles) within(ctx context.Context, operation func(*os.Root) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(l))
	if err != nil {
		return err
	}
	defer root.Close()
	return operation(root)
}
