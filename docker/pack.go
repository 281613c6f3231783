package docker

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

const copyBuffer = 256 << 10

func checkFiles(files []File) error {
	for _, f := range files {
		switch {
		case !path.IsAbs(f.Target):
			return fmt.Errorf("the File's Target %q is not an absolute path", f.Target)
		case f.FS == nil && f.Source != "":
			return fmt.Errorf("the File for %s has a Source but no FS; for a path here, use os.DirFS", f.Target)
		case f.FS == nil && strings.HasSuffix(f.Target, "/"):
			return fmt.Errorf("the File's Target %q must name the file", f.Target)
		case f.FS != nil && f.Content != nil:
			return fmt.Errorf("the File for %s has both Content and an FS", f.Target)
		case f.FS != nil:
			if _, err := fs.Stat(f.FS, cmp.Or(f.Source, ".")); err != nil {
				return fmt.Errorf("the File for %s: %w", f.Target, err)
			}
		}
	}
	return nil
}

// packed is a File, less the parts of its tree that leaveOut names. That may
// return fs.SkipDir too.
type packed struct {
	File
	leaveOut func(name string, entry fs.DirEntry) (bool, error)
}

func whole(files []File) []packed {
	all := make([]packed, len(files))
	for i, f := range files {
		all[i].File = f
	}
	return all
}

// sendArchive gives send the archive of files as it is being made.
func sendArchive(files []packed, send func(io.Reader) error) error {
	archive, sink := io.Pipe()
	made := make(chan error)
	go func() {
		err := pack(sink, files)
		sink.CloseWithError(err)
		made <- err
	}()
	err := send(archive)
	_ = archive.Close()
	if packErr := <-made; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	}
	return err
}

// pack writes files as a tar archive whose bytes depend on nothing but their
// names, modes and contents, so that it can be part of a fingerprint.
func pack(w io.Writer, files []packed) error {
	buffered := bufio.NewWriterSize(w, copyBuffer)
	archive := tar.NewWriter(buffered)
	for _, f := range files {
		if err := packFile(archive, f); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func packFile(archive *tar.Writer, f packed) error {
	if f.FS == nil {
		target := strings.TrimPrefix(path.Clean(f.Target), "/")
		if err := archive.WriteHeader(&tar.Header{Name: target, Mode: f.mode(0), Size: int64(len(f.Content))}); err != nil {
			return err
		}
		_, err := archive.Write(f.Content)
		return err
	}
	source := cmp.Or(f.Source, ".")
	return fs.WalkDir(f.FS, source, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if f.leaveOut != nil {
			if out, err := f.leaveOut(name, entry); out || err != nil {
				return err
			}
		}
		header := &tar.Header{Name: strings.TrimPrefix(f.targetOf(name), "/")}
		switch {
		case entry.IsDir() && name == source:
			return nil // an entry would reset the mode and owner of a folder that is there
		case entry.IsDir():
			header.Typeflag, header.Mode = tar.TypeDir, 0o755
		case entry.Type() == fs.ModeSymlink:
			header.Typeflag, header.Mode = tar.TypeSymlink, 0o777
			if header.Linkname, err = fs.ReadLink(f.FS, name); err != nil {
				return err
			}
		case entry.Type().IsRegular():
			return packRegular(archive, header, f.File, name)
		default:
			return fmt.Errorf("%s is not a file, a folder or a link", name)
		}
		return archive.WriteHeader(header)
	})
}

func packRegular(archive *tar.Writer, header *tar.Header, f File, name string) error {
	file, err := f.FS.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Mode, header.Size = f.mode(info.Mode()), info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// targetOf returns where a name in f.FS goes.
func (f File) targetOf(name string) string {
	if f.Source != "." {
		name = strings.TrimPrefix(name, f.Source)
	}
	return path.Join(f.Target, name)
}

func (f File) mode(source fs.FileMode) int64 {
	if source&0o111 != 0 {
		return int64(cmp.Or(f.Mode.Perm(), 0o755))
	}
	return int64(cmp.Or(f.Mode.Perm(), 0o644))
}
