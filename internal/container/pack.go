package container

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const copyBuffer = 256 << 10

func checkFiles(files []File) error {
	for _, f := range files {
		if err := checkOwner(f.Owner); err != nil {
			return fmt.Errorf("the File for %s: %w", f.Target, err)
		}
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
			if _, err := fs.Stat(f.FS, f.source()); err != nil {
				return fmt.Errorf("the File for %s: %w", f.Target, err)
			}
		}
	}
	return nil
}

// packedFile is a File, with the other settings that decide how it is archived.
type packedFile struct {
	File
	// leaveOut reports whether a part of the tree gets no entry. It may also return
	// fs.SkipDir.
	leaveOut   func(name string, entry fs.DirEntry) (bool, error)
	owner      fileOwner
	newParents []string // folders to make on the way to the file or tree, the deepest first
	asInSource bool     // modes and times are those of the source
	withRoot   bool     // the tree's own folder gets an entry too
}

// plainFiles returns files with no further settings.
func plainFiles(files []File) []packedFile {
	all := make([]packedFile, len(files))
	for i, f := range files {
		all[i].File = f
	}
	return all
}

// sendArchive streams a tar archive of files to send.
func sendArchive(files []packedFile, send func(io.Reader) error) error {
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

// pack writes files as a tar archive. For [plainFiles], its bytes depend only on their
// names, modes, owners and contents, so that it can be part of a fingerprint.
func pack(w io.Writer, files []packedFile) error {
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

func packFile(archive *tar.Writer, f packedFile) error {
	for _, dir := range slices.Backward(f.newParents) {
		if err := archive.WriteHeader(f.header(dir, tar.TypeDir, 0o755)); err != nil {
			return err
		}
	}
	if f.FS == nil {
		header := f.header(path.Clean(f.Target), tar.TypeReg, f.mode(0))
		header.Size = int64(len(f.Content))
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := archive.Write(f.Content)
		return err
	}
	return fs.WalkDir(f.FS, f.source(), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if f.leaveOut != nil {
			if out, err := f.leaveOut(name, entry); out || err != nil {
				return err
			}
		}
		switch {
		case entry.IsDir() && name == f.source() && !f.withRoot:
			return nil // an entry would reset the mode and owner of a folder that is there
		case entry.IsDir():
			info, err := entry.Info()
			if err != nil {
				return err
			}
			return f.writeHeader(archive, f.header(f.targetOf(name), tar.TypeDir, 0o755), info)
		case entry.Type() == fs.ModeSymlink:
			header := f.header(f.targetOf(name), tar.TypeSymlink, 0o777)
			if header.Linkname, err = fs.ReadLink(f.FS, name); err != nil {
				return err
			}
			return archive.WriteHeader(header)
		case entry.Type().IsRegular():
			return packRegular(archive, f, name)
		}
		return fmt.Errorf("%s is not a file, a folder or a link", name)
	})
}

func packRegular(archive *tar.Writer, f packedFile, name string) error {
	file, err := f.FS.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := f.header(f.targetOf(name), tar.TypeReg, f.mode(info.Mode()))
	header.Size = info.Size()
	if err := f.writeHeader(archive, header, info); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// header returns the header of an entry. It has the owner's name as well as the ids.
// Engines use the ids, but a fingerprint is taken before there is a container in which to
// look them up.
func (f packedFile) header(target string, kind byte, mode int64) *tar.Header {
	return &tar.Header{
		Name: strings.TrimPrefix(target, "/"), Typeflag: kind, Mode: mode,
		Uid: f.owner.uid, Gid: f.owner.gid, Uname: f.Owner,
	}
}

func (f packedFile) writeHeader(archive *tar.Writer, header *tar.Header, source fs.FileInfo) error {
	if f.asInSource {
		if err := keepAttributes(header, source); err != nil {
			return err
		}
	}
	return archive.WriteHeader(header)
}

func (f File) source() string { return cmp.Or(f.Source, ".") }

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
