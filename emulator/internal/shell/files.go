package shell

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

func (p *Process) abs(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(p.Dir, "/") + "/" + name
}

// withFile runs a file operation, and gives it the absolute form of name.
func (p *Process) withFile(ctx context.Context, name string, do func(v *vfs.View, name string) error) error {
	if name == "" {
		return syscall.ENOENT
	}
	return p.Container.Files(ctx, func(v *vfs.View) error { return do(v, p.abs(name)) })
}

func (p *Process) stat(ctx context.Context, name string, follow bool) (f vfs.File, err error) {
	err = p.withFile(ctx, name, func(v *vfs.View, name string) (err error) {
		f, err = v.Stat(name, follow)
		return err
	})
	return f, err
}

func (p *Process) readDir(ctx context.Context, name string) (files []vfs.File, err error) {
	err = p.withFile(ctx, name, func(v *vfs.View, name string) (err error) {
		files, err = v.ReadDir(name)
		return err
	})
	return files, err
}

func (p *Process) readFile(ctx context.Context, name string) (data []byte, err error) {
	err = p.withFile(ctx, name, func(v *vfs.View, name string) (err error) {
		data, err = v.ReadFile(name)
		return err
	})
	return data, err
}

func (p *Process) newFile(mode fs.FileMode) vfs.File {
	owner := p.account()
	return vfs.File{Mode: mode &^ p.Umask, UID: owner.UID, GID: owner.GID, ModTime: p.Container.Now().UTC()}
}

// open returns a reader of the file as it is now.
func (p *Process) open(ctx context.Context, name string) (io.Reader, error) {
	switch name {
	case "/dev/stdin":
		return p.Stdin, nil
	case "/dev/zero":
		return endless{ctx, func(b []byte) (int, error) { clear(b); return len(b), nil }}, nil
	case "/dev/random", "/dev/urandom":
		return endless{ctx, rand.Read}, nil
	}
	data, err := p.readFile(ctx, name)
	return bytes.NewReader(data), err
}

// endless is a device that gives data until its process ends.
type endless struct {
	ctx  context.Context
	fill func([]byte) (int, error)
}

func (e endless) Read(b []byte) (int, error) {
	if err := e.ctx.Err(); err != nil {
		return 0, err
	}
	return e.fill(b)
}

// create opens a file for writing, and empties it unless keep is set.
func (p *Process) create(ctx context.Context, name string, keep bool) (io.Writer, error) {
	switch name {
	case "/dev/null":
		return io.Discard, nil
	case "/dev/stdout":
		return p.Stdout, nil
	case "/dev/stderr":
		return p.Stderr, nil
	}
	w := &fileWriter{container: p.Container, ctx: context.WithoutCancel(ctx)} // a background job may inherit it
	f := p.newFile(0o666)
	return w, p.withFile(ctx, name, func(v *vfs.View, name string) (err error) {
		if f.Path, err = v.Resolve(name, true); err != nil {
			return err
		}
		if old, err := v.Stat(f.Path, false); err == nil && keep {
			f.Data, f.ModTime = old.Data, old.ModTime
		}
		w.path = f.Path
		return v.Write(f)
	})
}

// fileWriter appends to a file, so that other processes see each write at once.
type fileWriter struct {
	container Container
	ctx       context.Context
	path      string

	mu sync.Mutex
	// buffer is the data after our last write. Stored data never changes, but only
	// we know of the capacity behind it, so we can append there without a copy.
	buffer []byte
}

func (w *fileWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.container.Now().UTC()
	err := w.container.Files(w.ctx, func(v *vfs.View) error {
		f, err := v.Stat(w.path, false)
		if errors.Is(err, syscall.ENOENT) {
			return nil // it was removed while it was open
		} else if err != nil {
			return err
		} else if len(f.Data)+len(data) > maxData {
			return syscall.EFBIG
		}
		if n := len(f.Data); n == 0 || n != len(w.buffer) || &f.Data[0] != &w.buffer[0] {
			w.buffer = f.Data[:n:n]
		}
		w.buffer = append(w.buffer, data...)
		f.Data, f.ModTime = w.buffer[:len(w.buffer):len(w.buffer)], now
		return v.Write(f)
	})
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

// reason words an error as the C library does, with a capital.
func reason(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}
