package container

import (
	"archive/tar"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/moby/moby/api/types/container"
)

// CopyFolder implements docker.Group.CopyFolder.
func (c *Container) CopyFolder(ctx context.Context, source, target string) error {
	found, err := c.Inspect(ctx)
	if err != nil {
		return err
	}
	p := packedFile{File: File{FS: os.DirFS(source), Target: path.Clean(target)}, asInSource: true, withRoot: true}
	if user := found.Config.User; user != "" {
		p.owner, err = c.lookUpOwner(ctx, user)
	} else {
		p.owner, err = ownerOf(source)
	}
	if err != nil {
		return fmt.Errorf("the owner of %s: %w", target, err)
	}
	p.leaveOut = func(name string, entry fs.DirEntry) (bool, error) {
		// The engine would write through a mount further down, perhaps over a file of the user's.
		mounted := name != "." && slices.ContainsFunc(found.Mounts, func(m container.MountPoint) bool { return path.Clean(m.Destination) == p.targetOf(name) })
		if mounted && entry.IsDir() {
			return true, fs.SkipDir
		}
		return mounted || entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0, nil
	}
	return c.wrapError("copying a folder into", c.extract(ctx, []packedFile{p}))
}

// ownerOf returns the owner of a file of this machine. On Windows that is root.
func ownerOf(name string) (fileOwner, error) {
	info, err := os.Stat(name)
	if err != nil {
		return fileOwner{}, err
	}
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return fileOwner{}, err
	}
	return fileOwner{header.Uid, header.Gid}, nil
}
