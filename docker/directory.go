package docker

import (
	"context"
	"io/fs"
	"testing"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// Directory is a directory on the engine's host, for a [Mount]. Any user in a container
// can write to it. Its methods take slash-separated names, and refuse a name that leads
// outside it, even through a link.
type Directory struct {
	Path  string
	inner *core.Directory
}

// Directory makes an empty directory on the engine's host. It fails the test
// if this process cannot write there, as with a tcp:// engine elsewhere.
func (e *Engine) Directory(t testing.TB) *Directory {
	t.Helper()
	inner := acquireOn(t, e, core.NewDirectory)
	return &Directory{Path: inner.Path, inner: inner}
}

// Cleanup removes the directory early, whoever wrote to it. It may be repeated.
func (d *Directory) Cleanup(ctx context.Context) error {
	return d.inner.Cleanup(ctx)
}

// Mkdir makes a folder and its parents, which any user can write to.
func (d *Directory) Mkdir(ctx context.Context, name string) error {
	return d.inner.Mkdir(ctx, name)
}

// WriteFile writes a file in an existing folder, with exactly this mode,
// whatever the umask. A mode of 0 means 0644.
func (d *Directory) WriteFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error {
	return d.inner.WriteFile(ctx, name, content, mode)
}

// ReadFile returns a file's content.
func (d *Directory) ReadFile(ctx context.Context, name string) ([]byte, error) {
	return d.inner.ReadFile(ctx, name)
}

// Chmod sets a file's mode. The name "." is the directory itself.
func (d *Directory) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return d.inner.Chmod(ctx, name, mode)
}

// Symlink makes name a link to target, which may be any path, since a container
// resolves it in its own file system.
func (d *Directory) Symlink(ctx context.Context, target, name string) error {
	return d.inner.Symlink(ctx, target, name)
}
