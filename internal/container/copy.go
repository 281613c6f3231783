package container

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

// mountTable describes each of a container's mount points that the engine's
// copies do not see. The others have an empty description.
type mountTable map[string]string

func mountsOf(host *container.HostConfig) mountTable {
	table := mountTable{"/dev": "the tmpfs /dev", "/proc": "the kernel's /proc", "/sys": "the kernel's /sys"}
	for target := range host.Tmpfs {
		table[path.Clean(target)] = "the tmpfs " + target
	}
	for _, m := range host.Mounts {
		table[path.Clean(m.Target)] = ""
		if m.Type == mount.TypeTmpfs {
			table[path.Clean(m.Target)] = "the tmpfs " + m.Target
		}
	}
	return table
}

// refuseHidden stops a copy that the engine would call a success although it
// went to or from what lies underneath a mount.
func (t mountTable) refuseHidden(name string) error {
	for dir := path.Join("/", name); dir != "/"; dir = path.Dir(dir) {
		if hidden, mounted := t[dir]; hidden != "" {
			return fmt.Errorf("%s is on %s, which the engine cannot copy into or out of; a command in the container can", name, hidden)
		} else if mounted {
			break
		}
	}
	return nil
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
// whatever links the container has. It cannot read from a tmpfs.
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
	if err := c.mounts.refuseHidden(name); err != nil {
		return client.CopyFromContainerResult{}, err
	}
	return c.engine.API().CopyFromContainer(ctx, c.ID, client.CopyFromContainerOptions{SourcePath: name})
}

// readArchive calls visit for each entry of the archive of a path.
func (c *Container) readArchive(ctx context.Context, name string, visit func(*tar.Header, io.Reader) error) (err error) {
	defer func() { err = c.failed("copying "+name+" out of", err) }()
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
