package migration

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
)

// Limits on one call of SQL, Files or Migrator.
const (
	maxBytes   = 1 << 30
	maxEntries = 200_000
	maxDepth   = 32
)

var errTooLarge = errors.New("the limit for a schema is 1 GiB")

// A tree reads the user's file system within the limits.
type tree struct {
	fsys    fs.FS
	entries int
	bytes   int64
	buffer  [32 << 10]byte
}

// list appends the paths of the files under dir, in name order. It follows
// links, and skips hidden entries: .git, an editor's lock files, macOS's ._ files.
func (t *tree) list(names []string, dir string) ([]string, error) {
	if strings.Count(dir, "/") >= maxDepth {
		return nil, fmt.Errorf("%s: folders nest more than %d deep: does a link form a loop?", dir, maxDepth)
	}
	entries, err := fs.ReadDir(t.fsys, dir)
	if err != nil {
		if dir == "." {
			return nil, fmt.Errorf("reading the folder%s: %w", t.root(), err)
		}
		return nil, err
	}
	if t.entries += len(entries); t.entries > maxEntries {
		return nil, fmt.Errorf("there are more than %d files: give the migrations folder alone", maxEntries)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name, mode := path.Join(dir, entry.Name()), entry.Type()
		if mode&fs.ModeSymlink != 0 {
			mode = 0 // a broken link is an error only if it is read
			if info, err := fs.Stat(t.fsys, name); err == nil {
				mode = info.Mode()
			}
		}
		switch {
		case mode.IsDir():
			if names, err = t.list(names, name); err != nil {
				return nil, err
			}
		case mode&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) == 0:
			names = append(names, name)
		case isSQL(name):
			return nil, fmt.Errorf("%s is not a regular file", name)
		}
	}
	return names, nil
}

// root returns a space and the full path of an os.DirFS, or "" for another file
// system. Errors from a DirFS only say ".", and the full path shows the user
// that a test runs in its package's folder, not the module's.
func (t *tree) root() string {
	if dir := reflect.ValueOf(t.fsys); dir.Kind() == reflect.String {
		full, _ := filepath.Abs(dir.String()) // empty without a working directory
		return " " + cmp.Or(full, dir.String())
	}
	return ""
}

// read returns a file's content. If its size would exceed the limit, it fails
// without reading it.
func (t *tree) read(name string) (string, error) {
	f, err := t.fsys.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	room := maxBytes - t.bytes
	if info.Size() > room {
		return "", fmt.Errorf("%s: %w", name, errTooLarge)
	}
	var content strings.Builder
	content.Grow(int(max(info.Size(), 0)))
	n, err := io.CopyBuffer(&content, io.LimitReader(f, room+1), t.buffer[:])
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", name, err)
	}
	if t.bytes += n; n > room {
		return "", fmt.Errorf("%s: %w", name, errTooLarge)
	}
	return content.String(), nil
}

// digestTree hashes the names and content of all the files in fsys, which may be nil.
func digestTree(fsys fs.FS) (string, error) {
	if fsys == nil {
		return "", nil
	}
	t := &tree{fsys: fsys}
	names, err := t.list(nil, ".")
	if err != nil {
		return "", err
	}
	d := newDigester()
	for _, name := range names {
		content, err := t.read(name)
		if err != nil {
			return "", err
		}
		d.add(name, content)
	}
	return d.sum(), nil
}

// rememberEmbedded caches what read gives for an embed.FS, which cannot change.
func rememberEmbedded[T any](read func(fs.FS) (T, error)) func(fs.FS) (T, error) {
	var cache sync.Map
	return func(fsys fs.FS) (T, error) {
		embedded, ok := fsys.(embed.FS)
		if !ok {
			return read(fsys)
		}
		once, _ := cache.LoadOrStore(embedded, sync.OnceValues(func() (T, error) { return read(fsys) }))
		return once.(func() (T, error))()
	}
}
