package docker

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Directory is a directory on the engine's host, for a [Mount]. Any user in a
// container can write to it. Its methods take slash-separated names, which
// cannot leave it, through a link either.
type Directory struct {
	Path  string
	owned *ownership
}

// Directory makes an empty directory on the engine's host. It fails the test
// if this process cannot write there, as with a tcp:// engine elsewhere.
func (e *Engine) Directory(t testing.TB) *Directory {
	t.Helper()
	return acquireFixture(t, e, "directory", func(ctx context.Context, a *acquisition) (*Directory, error) {
		place, err := a.engine.Placement(ctx)
		if err != nil {
			return nil, err
		}
		if !place.SharesDisk {
			return nil, fmt.Errorf("Engine.Directory cannot write to the host of the engine at %s; use Options.Files or a Volume", a.engine.Endpoint().Host)
		}
		note, err := a.run.Own(a.engine, run.Directory, a.run.NewName(), a.test)
		if err != nil {
			return nil, err
		}
		a.owned = own(note, func(ctx context.Context) error { return a.run.RemoveDirectory(ctx, note) })
		a.owned.path, err = a.run.MakeDirectory(note)
		return &Directory{Path: a.owned.path, owned: a.owned}, err
	})
}

// Cleanup removes the directory early, whoever wrote to it. It may be repeated.
func (d *Directory) Cleanup(ctx context.Context) error { return d.owned.remove(ctx) }

// Mkdir makes a folder and its parents, which any user can write to.
func (d *Directory) Mkdir(ctx context.Context, name string) error {
	return d.within(ctx, name, func(root *os.Root) error {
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

// WriteFile writes a file in an existing folder, with exactly this mode,
// whatever the umask. A mode of 0 means 0644.
func (d *Directory) WriteFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error {
	if mode == 0 {
		mode = 0o644
	}
	return d.within(ctx, name, func(root *os.Root) error {
		if err := root.WriteFile(name, content, 0o600); err != nil {
			return err
		}
		return root.Chmod(name, mode)
	})
}

// ReadFile returns a file's content.
func (d *Directory) ReadFile(ctx context.Context, name string) (content []byte, err error) {
	err = d.within(ctx, name, func(root *os.Root) (err error) {
		content, err = root.ReadFile(name)
		return err
	})
	return content, err
}

// Chmod sets a file's mode. The name "." is the directory itself.
func (d *Directory) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return d.within(ctx, name, func(root *os.Root) error { return root.Chmod(name, mode) })
}

// Symlink makes name a link to target, which may be any path, since a container
// resolves it in its own file system.
func (d *Directory) Symlink(ctx context.Context, target, name string) error {
	return d.within(ctx, name, func(root *os.Root) error { return root.Symlink(target, name) })
}

func (d *Directory) within(ctx context.Context, name string, operation func(*os.Root) error) error {
	if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return fmt.Errorf("%q: fixture paths must stay inside their directory", name)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	return operation(root)
}
