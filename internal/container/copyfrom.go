package container

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/moby/moby/client"
)

// ReadFile implements docker.Container.ReadFile.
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

// CopyFrom implements docker.Container.CopyFrom. It writes through an [os.Root], so that
// no link in the archive leads outside dir.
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

func (c *Container) openArchive(ctx context.Context, name string) (client.CopyFromContainerResult, error) {
	if err := c.mounts.checkCopyable(name); err != nil {
		return client.CopyFromContainerResult{}, err
	}
	return c.engine.API().CopyFromContainer(ctx, c.ID, client.CopyFromContainerOptions{SourcePath: name})
}

// readArchive calls visit for each entry of the archive of a path.
func (c *Container) readArchive(ctx context.Context, name string, visit func(*tar.Header, io.Reader) error) (err error) {
	defer func() { err = c.wrapError("copying "+name+" out of", err) }()
	got, err := c.openArchive(ctx, name)
	if err == nil && got.Stat.Mode&fs.ModeSymlink != 0 {
		_ = got.Content.Close()
		got, err = c.openArchive(ctx, got.Stat.LinkTarget)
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
