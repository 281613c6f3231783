package docker

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/moby/moby/client"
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

// CopyTo copies files into the container, which need not be running. The
// engine cannot copy into a tmpfs or a read-only mount.
func (c *Container) CopyTo(ctx context.Context, files ...File) error {
	if len(files) == 0 {
		return nil
	}
	if err := checkFiles(files); err != nil {
		return err
	}
	if err := c.refuseHidden(ctx, files); err != nil {
		return c.failed("copying files into", err)
	}
	archive, sink := io.Pipe()
	packed := make(chan error)
	go func() {
		err := pack(sink, files)
		sink.CloseWithError(err)
		packed <- err
	}()
	_, err := c.engine.API().CopyToContainer(ctx, c.ID, client.CopyToContainerOptions{DestinationPath: "/", Content: archive})
	_ = archive.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		err = packErr
	}
	return c.failed("copying files into", err)
}

// refuseHidden stops a copy that the engine would call a success although the
// container never sees it.
func (c *Container) refuseHidden(ctx context.Context, files []File) error {
	found, err := c.Inspect(ctx)
	if err != nil {
		return err
	}
	for tmpfs := range found.HostConfig.Tmpfs {
		for _, f := range files {
			if strings.HasPrefix(path.Clean(f.Target)+"/", path.Clean(tmpfs)+"/") {
				return fmt.Errorf("%s is on the tmpfs %s, which the engine cannot copy into", f.Target, tmpfs)
			}
		}
	}
	return nil
}

// pack writes files as a tar archive whose bytes depend on nothing but their
// names, modes and contents, so that it can be part of a fingerprint.
func pack(w io.Writer, files []File) error {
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

func packFile(archive *tar.Writer, f File) error {
	target := strings.TrimPrefix(path.Clean(f.Target), "/")
	if f.FS == nil {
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
		header := &tar.Header{Name: path.Join(target, name)}
		if source != "." {
			header.Name = path.Join(target, strings.TrimPrefix(name, source))
		}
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
			return packRegular(archive, header, f, name)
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

func (f File) mode(source fs.FileMode) int64 {
	if source&0o111 != 0 {
		return int64(cmp.Or(f.Mode.Perm(), 0o755))
	}
	return int64(cmp.Or(f.Mode.Perm(), 0o644))
}

// ReadFile returns a file of the container, which need not be running. It
// follows a link, and cannot read from a tmpfs.
func (c *Container) ReadFile(ctx context.Context, name string) (content []byte, err error) {
	err = c.readArchive(ctx, name, func(header *tar.Header, body io.Reader) error {
		if header.Typeflag != tar.TypeReg {
			return errors.New("it is not a file; CopyFrom copies a folder")
		}
		content = make([]byte, header.Size)
		_, err := io.ReadFull(body, content)
		return err
	})
	return content, err
}

// CopyFrom copies a file, or the contents of a folder, out of the container
// into the local folder dir, which it makes. Nothing is written outside dir,
// whatever links the container has.
func (c *Container) CopyFrom(ctx context.Context, source, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var folder *string // the archive's first entry, if that is a folder
	below := func(name string) string {
		if folder == nil {
			return path.Base(source)
		}
		return strings.TrimPrefix(strings.TrimPrefix(path.Join("/", name), *folder), "/")
	}
	return c.readArchive(ctx, source, func(header *tar.Header, body io.Reader) error {
		if folder == nil && header.Typeflag == tar.TypeDir {
			folder = new(path.Join("/", header.Name))
			return nil
		}
		name, mode := below(header.Name), header.FileInfo().Mode().Perm()
		switch header.Typeflag {
		case tar.TypeDir:
			return root.MkdirAll(name, mode|0o700)
		case tar.TypeSymlink:
			_ = root.Remove(name) // if it stays, Symlink says so
			return root.Symlink(header.Linkname, name)
		case tar.TypeLink:
			_ = root.Remove(name) // likewise
			return root.Link(below(header.Linkname), name)
		case tar.TypeReg:
			file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode|0o600)
			if err != nil {
				return err
			}
			_, err = io.Copy(file, body)
			return errors.Join(err, file.Close())
		}
		return nil // devices and pipes have no content
	})
}

// readArchive calls visit for each entry of the archive of a path.
func (c *Container) readArchive(ctx context.Context, name string, visit func(*tar.Header, io.Reader) error) (err error) {
	defer func() { err = c.failed("copying "+name+" out of", err) }()
	got, err := c.engine.API().CopyFromContainer(ctx, c.ID, client.CopyFromContainerOptions{SourcePath: name})
	if err == nil && got.Stat.Mode&fs.ModeSymlink != 0 {
		_ = got.Content.Close()
		got, err = c.engine.API().CopyFromContainer(ctx, c.ID, client.CopyFromContainerOptions{SourcePath: got.Stat.LinkTarget})
	}
	if err != nil {
		return err
	}
	defer got.Content.Close()
	archive := tar.NewReader(bufio.NewReaderSize(got.Content, copyBuffer))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, archive)
		}
		if err != nil {
			return err
		}
	}
}
