// Package vfs is the file system of an emulated container: immutable trees in
// memory, joined by mounts, and read and written as tar archives.
package vfs

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/google/btree"
)

// File is a regular file, a directory or a symbolic link. It never changes.
type File struct {
	Path    string      `json:"path"` // absolute and clean
	Mode    fs.FileMode `json:"mode"`
	UID     int         `json:"uid,omitempty"`
	GID     int         `json:"gid,omitempty"`
	ModTime time.Time   `json:"modTime"`
	Link    string      `json:"link,omitempty"`
	Data    []byte      `json:"data,omitempty"`
}

// Size is what stat reports.
func (f File) Size() int64 {
	if f.Mode.IsDir() {
		return 4096
	}
	return int64(len(f.Data) + len(f.Link))
}

// fileOverhead is about the memory that a file takes in a tree, besides its text and data.
const fileOverhead = 192

// weight is about the memory that the file takes in a tree.
func (f File) weight() int64 { return int64(fileOverhead + len(f.Path) + len(f.Link) + len(f.Data)) }

// Less orders files by their paths, as a [btree.Item].
func (f File) Less(than btree.Item) bool { return f.Path < than.(File).Path }

// Tree is an immutable set of files. The zero value is an empty directory.
type Tree struct {
	files   *btree.BTree
	written int64 // the memory that was allocated for this version and all before it
}

// WrittenSince returns about how much memory the tree has that an earlier version lacks.
func (t Tree) WrittenSince(earlier Tree) int64 { return max(t.written-earlier.written, 0) }

// edit returns a copy that may be changed. Nodes are copied only when they are
// written to.
func (t Tree) edit() Tree {
	if t.files == nil {
		return Tree{files: btree.NewWithFreeList(8, btree.NewFreeList(0))} // a free list would be shared state that changes
	}
	private := *t.files // Clone writes to its receiver, which branches and namespaces share
	return Tree{private.Clone(), t.written}
}

func (t Tree) get(name string) (f File, ok bool) {
	if t.files != nil {
		f, ok = t.files.Get(File{Path: name}).(File)
	}
	if !ok && name == "/" {
		return File{Path: "/", Mode: fs.ModeDir | 0o755}, true
	}
	return f, ok
}

// below returns the files under dir, at any depth, parents first.
func (t Tree) below(dir string) (files []File) {
	if t.files == nil {
		return nil
	}
	if dir == "/" {
		dir = ""
	}
	// "0" is the character after "/".
	t.files.AscendRange(File{Path: dir + "/\x00"}, File{Path: dir + "0"}, func(item btree.Item) bool {
		files = append(files, item.(File))
		return true
	})
	return files
}

// Size is the number of bytes in the tree's regular files.
func (t Tree) Size() (size int64) {
	for _, f := range t.below("/") {
		size += int64(len(f.Data))
	}
	return size
}

// Files returns all files but the root directory, parents first.
func (t Tree) Files() []File { return t.below("/") }

// MarshalJSON writes the files as an array.
func (t Tree) MarshalJSON() ([]byte, error) {
	root, _ := t.get("/")
	return json.Marshal(append([]File{root}, t.below("/")...))
}

// UnmarshalJSON reads an array of files.
func (t *Tree) UnmarshalJSON(data []byte) error {
	var files []File
	if err := json.Unmarshal(data, &files); err != nil {
		return err
	}
	*t = Tree{}.edit()
	for _, f := range files {
		if !path.IsAbs(f.Path) || path.Clean(f.Path) != f.Path {
			return fmt.Errorf("file path %q is not absolute and clean", f.Path)
		}
		t.files.ReplaceOrInsert(f)
	}
	return nil
}

// Skeleton returns the directories that every image has.
var Skeleton = sync.OnceValue(func() Tree {
	t := Tree{}.edit()
	for _, dir := range strings.Fields(`/bin /dev /etc /home /mnt /opt /proc /root /run /srv /sys
		/usr /usr/bin /usr/local /usr/local/bin /var /var/lib /var/log /var/opt /var/tmp`) {
		t.files.ReplaceOrInsert(File{Path: dir, Mode: fs.ModeDir | 0o755})
	}
	t.files.ReplaceOrInsert(File{Path: "/tmp", Mode: fs.ModeDir | fs.ModeSticky | 0o777})
	return t
})
