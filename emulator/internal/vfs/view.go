package vfs

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
)

// ErrBindMount refuses a path under a bind mount, whose files are the host's.
var ErrBindMount = errors.New("the emulator does not read or write under a bind mount")

// Limits on a path. The first two are Linux's.
const maxLinks, maxPath, maxDepth = 40, 4096, 256

func tooLong(name string) bool { return len(name) > maxPath || strings.Count(name, "/") > maxDepth }

// Mount puts a directory of a tree at a path of the view.
type Mount struct {
	Target   string
	Tree     string // a key of the view's trees
	Subpath  string // the directory of the tree; empty for its root
	ReadOnly bool
	Bind     bool // the host's files, which cannot be reached
}

// View is a container's files, as its processes see them. Writes go to copies
// of the trees, so dropping a view undoes them. It is for one goroutine.
type View struct {
	mounts  []Mount // deepest first
	trees   map[string]Tree
	changed map[string]Tree
	growth  int64

	// Generated has the files that the engine or the kernel supplies, such as
	// /etc/hosts, by path. Each is made when it is read, unless a stored file has
	// the same path.
	Generated map[string]func() File
}

// NewView joins trees by mounts, one of which has the target "/".
func NewView(trees map[string]Tree, mounts []Mount) *View {
	v := &View{trees: trees, changed: map[string]Tree{}}
	slices.SortStableFunc(mounts, func(a, b Mount) int { return len(a.Target) - len(b.Target) })
	for _, m := range mounts {
		if len(v.mounts) > 0 {
			v.Provide(File{Path: m.Target, Mode: fs.ModeDir | 0o755})
		}
		v.mounts = slices.Insert(v.mounts, 0, m)
	}
	return v
}

// Provide adds f and its parents where they are missing, even to a read-only
// mount, as the engine does for mount points and the working directory.
func (v *View) Provide(f File) {
	if m, _ := v.locate(f.Path); m.Bind || tooLong(f.Path) {
		return
	}
	if _, err := v.lstat(f.Path); err != nil && f.Path != "/" {
		v.Provide(File{Path: path.Dir(f.Path), Mode: fs.ModeDir | 0o755})
		v.store(f)
	}
}

// Changed returns the trees that were written to.
func (v *View) Changed() map[string]Tree { return v.changed }

// locate returns the mount that holds name, and the name within its tree.
func (v *View) locate(name string) (Mount, string) {
	for _, m := range v.mounts {
		if within(name, m.Target) {
			return m, path.Join("/", m.Subpath, name[len(m.Target):])
		}
	}
	panic("vfs: the view has no root mount")
}

func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

func (v *View) editable(m Mount) Tree {
	if _, ok := v.changed[m.Tree]; !ok {
		v.trees[m.Tree] = v.trees[m.Tree].edit()
		v.changed[m.Tree] = v.trees[m.Tree]
	}
	return v.trees[m.Tree]
}

func (v *View) store(f File) {
	var m Mount
	m, f.Path = v.locate(f.Path)
	tree := v.editable(m)
	tree.written += f.weight()
	v.growth += f.weight()
	if old, replaced := tree.files.ReplaceOrInsert(f).(File); replaced {
		v.growth -= old.weight()
		if len(old.Data) > 0 && len(f.Data) >= len(old.Data) && &f.Data[0] == &old.Data[0] {
			tree.written -= int64(len(old.Data)) // it was appended to in place
		}
	}
	v.trees[m.Tree], v.changed[m.Tree] = tree, tree
}

// Growth returns about how much more memory the files take than before the view's
// writes. It is negative if they take less.
func (v *View) Growth() int64 { return v.growth }

// lstat looks up a name that has no links in it.
func (v *View) lstat(name string) (File, error) {
	m, inner := v.locate(name)
	if m.Bind {
		return File{}, ErrBindMount
	}
	f, ok := v.trees[m.Tree].get(inner)
	if generate := v.Generated[name]; !ok && generate != nil {
		f = generate()
	} else if !ok {
		return File{}, syscall.ENOENT
	}
	f.Path = name
	return f, nil
}

// Resolve follows the links in name, the last element's too if follow is set.
// The last element need not exist. Neither ".." nor a link can leave the view.
func (v *View) Resolve(name string, follow bool) (string, error) {
	if tooLong(name) {
		return "", syscall.ENAMETOOLONG
	}
	at, rest, links := "/", strings.Trim(name, "/"), 0
	for rest != "" {
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		next := path.Join(at, element)
		f, err := v.lstat(next)
		switch {
		case rest == "" && (!follow || errors.Is(err, syscall.ENOENT)):
			return next, nil
		case errors.Is(err, ErrBindMount) && rest != "":
			at = next // another mount may lie deeper
		case err != nil:
			return "", err
		case f.Mode&fs.ModeSymlink != 0:
			if links++; links > maxLinks {
				return "", syscall.ELOOP
			}
			if path.IsAbs(f.Link) {
				at = "/"
			}
			rest = strings.Trim(f.Link+"/"+rest, "/")
		case rest != "" && !f.Mode.IsDir():
			return "", syscall.ENOTDIR
		default:
			at = next
		}
	}
	return at, nil
}

// Stat returns the file at name, or what it links to if follow is set.
func (v *View) Stat(name string, follow bool) (File, error) {
	name, err := v.Resolve(name, follow)
	if err != nil {
		return File{}, err
	}
	return v.lstat(name)
}

// MountOf returns the mount that holds a resolved name.
func (v *View) MountOf(name string) Mount {
	m, _ := v.locate(name)
	return m
}

// Below returns the files under a resolved directory, at any depth, parents
// first. It also reports whether a bind mount hides some.
func (v *View) Below(dir string) (files []File, partial bool) {
	holder := v.MountOf(dir)
	for _, m := range v.mounts {
		top := m.Target
		if m == holder {
			top = dir
		} else if !within(top, dir) {
			continue
		}
		if m.Bind {
			partial = true
			continue
		}
		_, inner := v.locate(top)
		for _, f := range v.trees[m.Tree].below(inner) {
			f.Path = path.Join(top, f.Path[len(inner):])
			if over := v.MountOf(f.Path); over == m || over.Target == f.Path {
				files = append(files, f)
			}
		}
	}
	for name := range v.Generated {
		if name != dir && within(name, dir) {
			if f, err := v.lstat(name); err == nil {
				files = append(files, f)
			}
		}
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b File) bool { return a.Path == b.Path }), partial
}

// ReadDir returns the entries of the directory name, in order.
func (v *View) ReadDir(name string) ([]File, error) {
	dir, err := v.Stat(name, true)
	if err != nil {
		return nil, err
	} else if !dir.Mode.IsDir() {
		return nil, syscall.ENOTDIR
	}
	files, _ := v.Below(dir.Path)
	return slices.DeleteFunc(files, func(f File) bool { return path.Dir(f.Path) != dir.Path }), nil
}

// ReadFile returns the data of a file. The caller must not change it.
func (v *View) ReadFile(name string) ([]byte, error) {
	f, err := v.Stat(name, true)
	if f.Mode.IsDir() {
		return nil, syscall.EISDIR
	}
	return f.Data, err
}

func (v *View) writable(name string) error {
	switch m := v.MountOf(name); {
	case m.Bind:
		return ErrBindMount
	case m.ReadOnly:
		return syscall.EROFS
	}
	return nil
}

// Write creates a regular file, or replaces the data of one.
func (v *View) Write(f File) (err error) {
	if f.Path, err = v.Resolve(f.Path, true); err != nil {
		return err
	}
	if old, err := v.lstat(f.Path); err == nil {
		if old.Mode.IsDir() {
			return syscall.EISDIR
		} else if old.Mode&fs.ModeDevice != 0 {
			return nil // the only device is /dev/null
		}
		f.Mode, f.UID, f.GID = old.Mode, old.UID, old.GID
	}
	return v.Put(f)
}

// Put stores f as it is, in place of any file at its path, which must be
// resolved. The caller sees to it that a directory is not replaced by a file.
func (v *View) Put(f File) error {
	if err := v.writable(f.Path); err != nil {
		return err
	}
	v.store(f)
	return nil
}

// MkdirAll creates the directory dir. Missing parents get the same mode, owner
// and time.
func (v *View) MkdirAll(dir File) error {
	switch f, err := v.Stat(dir.Path, true); {
	case err == nil && f.Mode.IsDir():
		return nil
	case err == nil:
		return syscall.ENOTDIR
	case !errors.Is(err, syscall.ENOENT):
		return err
	}
	parent := dir
	parent.Path = path.Dir(dir.Path)
	if err := v.MkdirAll(parent); err != nil {
		return err
	}
	return v.Write(dir)
}

// RemoveAll removes name and what is under it. A missing name is no error.
func (v *View) RemoveAll(name string) error {
	f, err := v.Stat(name, false)
	if errors.Is(err, syscall.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	if v.Generated[f.Path] != nil || slices.ContainsFunc(v.mounts, func(m Mount) bool { return within(m.Target, f.Path) }) {
		return syscall.EBUSY
	}
	if err := v.writable(f.Path); err != nil {
		return err
	}
	m, inner := v.locate(f.Path)
	tree := v.editable(m)
	for _, gone := range append(tree.below(inner), File{Path: inner}) {
		if old, ok := tree.files.Delete(gone).(File); ok {
			v.growth -= old.weight()
		}
	}
	return nil
}
