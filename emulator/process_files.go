package emulator

import (
	"bytes"
	"io/fs"
	"path"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

// files runs one file operation, which takes effect wholly or not at all.
func (p *Process) files(op, name string, do func(v *vfs.View, name string) error) error {
	absolute := name
	if !path.IsAbs(name) {
		absolute = p.Dir + "/" + name
	}
	err := p.run.waitUntilUnpaused(p.ctx)
	if err == nil && name == "" {
		err = syscall.ENOENT
	} else if err == nil {
		err = p.run.editFiles(func(v *vfs.View) error { return do(v, absolute) })
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

func (p *Process) newFile(name string, mode fs.FileMode) vfs.File {
	owner := accounts.Lookup(p.User)
	return vfs.File{Path: name, Mode: mode, UID: owner.UID, GID: owner.GID, ModTime: p.Now().UTC()}
}

// ReadFile is [os.ReadFile] on the container's files and mounts.
func (p *Process) ReadFile(name string) ([]byte, error) {
	var data []byte
	err := p.files("open", name, func(v *vfs.View, name string) (err error) {
		data, err = v.ReadFile(name)
		return err
	})
	return bytes.Clone(data), err
}

// WriteFile is [os.WriteFile] on the container's files and mounts.
func (p *Process) WriteFile(name string, data []byte, perm fs.FileMode) error {
	f := p.newFile(name, perm&^fs.ModeType)
	f.Data = bytes.Clone(data)
	return p.files("open", name, func(v *vfs.View, name string) error {
		f.Path = name
		return v.Write(f)
	})
}

// Stat is [os.Stat] on the container's files and mounts.
func (p *Process) Stat(name string) (info fs.FileInfo, err error) {
	err = p.files("stat", name, func(v *vfs.View, name string) error {
		f, err := v.Stat(name, true)
		if f.Path = name; err == nil {
			info = f.Info()
		}
		return err
	})
	return info, err
}

// ReadDir is [os.ReadDir] on the container's files and mounts.
func (p *Process) ReadDir(name string) (entries []fs.DirEntry, err error) {
	err = p.files("open", name, func(v *vfs.View, name string) error {
		files, err := v.ReadDir(name)
		for _, f := range files {
			entries = append(entries, fs.FileInfoToDirEntry(f.Info()))
		}
		return err
	})
	return entries, err
}

// MkdirAll is [os.MkdirAll] on the container's files and mounts.
func (p *Process) MkdirAll(name string, perm fs.FileMode) error {
	dir := p.newFile(name, fs.ModeDir|perm&^fs.ModeType)
	return p.files("mkdir", name, func(v *vfs.View, name string) error {
		dir.Path = path.Clean(name)
		return v.MkdirAll(dir)
	})
}

// RemoveAll is [os.RemoveAll] on the container's files and mounts.
func (p *Process) RemoveAll(name string) error {
	if name == "" {
		return nil
	}
	return p.files("remove", name, (*vfs.View).RemoveAll)
}
