package vfs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// Errors of [ReadArchive] and [View.Extract], besides those of a malformed archive.
var (
	ErrTooLarge    = errors.New("the archive unpacks to more than the limit")
	ErrUnsupported = errors.New("unsupported")
)

// Member is one entry of an archive.
type Member struct {
	File
	HardLink string // the member whose content this one has
}

// memberWeight is how many bytes each member counts for, besides its data.
// Without it, an archive of very many empty files would never reach the limit.
const memberWeight = 512

// ReadArchive reads a plain, gzip or bzip2 tar archive of at most limit bytes
// when unpacked. The members' paths are absolute, with the archive as the root.
// It calls reserve with the size of each member before it reads the member, and
// stops at an error.
func ReadArchive(r io.Reader, limit int64, reserve func(size int64) error) ([]Member, error) {
	r, err := decompress(bufio.NewReader(r))
	if err != nil {
		return nil, err
	}
	var members []Member
	for archive := tar.NewReader(r); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return members, nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, err
		}
		weight := int64(memberWeight + len(h.Name) + len(h.Linkname))
		if limit -= weight; h.Size > limit {
			return nil, ErrTooLarge
		}
		if err := reserve(weight + max(h.Size, 0)); err != nil {
			return nil, err
		}
		if name := path.Clean(h.Name); name == ".." || strings.HasPrefix(name, "../") {
			return nil, fmt.Errorf("invalid entry name %q", h.Name)
		}
		m := Member{File: File{Path: path.Join("/", h.Name), UID: h.Uid, GID: h.Gid, ModTime: h.ModTime.UTC()}}
		if year := m.ModTime.Year(); year < 1970 || year > 9999 {
			m.ModTime = epoch
		}
		m.Mode = h.FileInfo().Mode() &^ fs.ModeType
		switch h.Typeflag {
		case tar.TypeXGlobalHeader:
			continue
		case tar.TypeDir:
			m.Mode |= fs.ModeDir
		case tar.TypeSymlink:
			if h.Linkname == "" || len(h.Linkname) > maxPath {
				return nil, fmt.Errorf("invalid symlink %q", h.Name)
			}
			m.Mode, m.Link = fs.ModeSymlink|0o777, strings.Clone(h.Linkname) // it may be part of a large header
		case tar.TypeLink:
			m.HardLink = path.Join("/", h.Linkname)
		case tar.TypeReg, tar.TypeGNUSparse:
			limit -= h.Size
			m.Data = make([]byte, h.Size)
			if _, err := io.ReadFull(archive, m.Data); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("%w tar entry type %q", ErrUnsupported, h.Typeflag)
		}
		members = append(members, m)
	}
}

func decompress(r *bufio.Reader) (io.Reader, error) {
	magic, _ := r.Peek(10) // the tar reader reports an archive that is too short
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		return gzip.NewReader(r)
	case bytes.HasPrefix(magic, []byte("BZh")) && bytes.HasSuffix(magic, []byte("1AY&SY")):
		return bzip2.NewReader(r), nil
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ\x00")), bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		return nil, fmt.Errorf("%w compression (xz or zstd)", ErrUnsupported)
	}
	return r, nil
}

// Extract unpacks members under the directory dir. With keepKinds, a directory
// and a file cannot replace each other. It stops once the files have grown by more
// than limit, which hard links and implied directories can cause in a small archive.
func (v *View) Extract(dir string, members []Member, keepKinds bool, limit int64) error {
	for _, m := range members {
		if m.Path == "/" {
			continue
		}
		if err := v.extract(dir, m, keepKinds); err != nil {
			return fmt.Errorf("%s: %w", path.Join(dir, m.Path), err)
		}
		if v.growth > limit {
			return ErrTooLarge
		}
	}
	return nil
}

func (v *View) extract(dir string, m Member, keepKinds bool) error {
	name := path.Join(dir, m.Path)
	if err := v.MkdirAll(File{Path: path.Dir(name), Mode: fs.ModeDir | 0o755, ModTime: m.ModTime}); err != nil {
		return err
	}
	f, err := m.File, error(nil)
	if m.HardLink != "" {
		if f, err = v.Stat(path.Join(dir, m.HardLink), false); err != nil {
			return err
		}
	}
	if f.Path, err = v.Resolve(name, false); err != nil {
		return err
	}
	if err := v.writable(f.Path); err != nil {
		return err
	}
	if old, err := v.lstat(f.Path); err == nil && old.Mode.IsDir() != f.Mode.IsDir() {
		if keepKinds && old.Mode.IsDir() {
			return fmt.Errorf("cannot overwrite directory %q with non-directory %q", f.Path, dir)
		} else if keepKinds {
			return fmt.Errorf("cannot overwrite non-directory %q with directory %q", f.Path, dir)
		}
		if err := v.RemoveAll(f.Path); err != nil {
			return err
		}
	}
	v.store(f)
	return nil
}

// WriteArchive writes files as a tar archive. The first is given the name
// base, and the others are under it.
func WriteArchive(w io.Writer, base string, files []File) error {
	out := bufio.NewWriterSize(w, 32<<10)
	archive := tar.NewWriter(out)
	for _, f := range files {
		h, err := tar.FileInfoHeader(f.Info(), f.Link)
		if err != nil {
			return err
		}
		h.Name, h.Uid, h.Gid = base, f.UID, f.GID
		if rest := strings.TrimPrefix(f.Path[len(files[0].Path):], "/"); rest != "" {
			h.Name += "/" + rest
		}
		if f.Mode.IsDir() {
			h.Name += "/"
		}
		if err := archive.WriteHeader(h); err != nil {
			return err
		}
		if _, err := archive.Write(f.Data); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), out.Flush())
}
