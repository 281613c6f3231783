package vfs

import (
	"io/fs"
	"path"
	"time"
)

var epoch = time.Unix(0, 0).UTC()

// Info describes the file in the standard library's terms.
func (f File) Info() fs.FileInfo { return info{f} }

type info struct{ file File }

func (i info) Name() string      { return path.Base(i.file.Path) }
func (i info) Size() int64       { return i.file.Size() }
func (i info) Mode() fs.FileMode { return i.file.Mode }
func (i info) IsDir() bool       { return i.file.Mode.IsDir() }
func (i info) Sys() any          { return nil }

func (i info) ModTime() time.Time {
	if i.file.ModTime.IsZero() {
		return epoch
	}
	return i.file.ModTime
}
