package container

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// CopyTo implements docker.Container.CopyTo.
func (c *Container) CopyTo(ctx context.Context, files ...File) error {
	if err := checkFiles(files); err != nil {
		return err
	}
	return c.wrapError("copying files into", c.copyTo(ctx, files))
}

func (c *Container) copyTo(ctx context.Context, files []File) error {
	for _, f := range files {
		if err := c.mounts.checkCopyable(f.Target); err != nil {
			return err
		}
	}
	var batch []packedFile
	for _, f := range files {
		// The archive of a tree, or of a file with an owner, depends on what the container
		// holds. Earlier files may change that, so they are sent first. Other files are sent
		// together.
		if f.FS != nil || f.Owner != "" {
			if err := c.extract(ctx, batch); err != nil {
				return err
			}
			batch = nil
		}
		p, err := c.planCopy(ctx, f)
		if err != nil {
			return err
		}
		batch = append(batch, p)
	}
	return c.extract(ctx, batch)
}

func (c *Container) extract(ctx context.Context, files []packedFile) error {
	if len(files) == 0 {
		return nil
	}
	return sendArchive(files, func(archive io.Reader) error {
		_, err := c.engine.API().CopyToContainer(ctx, c.ID, client.CopyToContainerOptions{DestinationPath: "/", Content: archive})
		return err
	})
}

// planCopy decides which folders get an entry in f's archive. The engine applies an
// entry's mode and owner even to a folder that exists, so only new folders may have one.
// This must be decided beforehand, because the engine locks the container while it
// extracts.
func (c *Container) planCopy(ctx context.Context, f File) (p packedFile, err error) {
	p.File = f
	if p.owner, err = c.lookUpOwner(ctx, f.Owner); err != nil {
		return p, fmt.Errorf("the Owner of %s: %w", f.Target, err)
	}
	folders := containerFolders{c, map[string]bool{"/": true}}
	top := path.Dir(path.Clean(f.Target)) // the deepest folder that is not inside a tree
	if f.FS != nil {
		p.leaveOut = func(name string, entry fs.DirEntry) (bool, error) {
			return entry.IsDir() && folders.known[f.targetOf(name)], nil
		}
		err = fs.WalkDir(f.FS, f.source(), func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case !entry.IsDir():
				err = c.mounts.checkCopyable(f.targetOf(name))
			case name == f.source():
				top = path.Clean(f.Target)
			default:
				_, err = folders.exists(ctx, f.targetOf(name))
			}
			return err
		})
	}
	// Left to the engine, the missing parents would belong to root.
	for dir := top; f.Owner != "" && err == nil; dir = path.Dir(dir) {
		var exists bool
		if exists, err = folders.exists(ctx, dir); exists {
			break
		}
		p.newParents = append(p.newParents, dir)
	}
	return p, err
}

// containerFolders remembers which folders a container has.
type containerFolders struct {
	container *Container
	known     map[string]bool
}

// exists reports whether the container has the folder dir. It counts a link as a folder,
// so that a copy goes through it. Below a missing folder, it needs no call to the engine.
func (f containerFolders) exists(ctx context.Context, dir string) (bool, error) {
	if exists, known := f.known[dir]; known {
		return exists, nil
	}
	if parentExists, err := f.exists(ctx, path.Dir(dir)); !parentExists {
		return false, err
	}
	found, err := f.container.engine.API().ContainerStatPath(ctx, f.container.ID, client.ContainerStatPathOptions{Path: dir})
	if err != nil && !errdefs.IsNotFound(err) {
		return false, fmt.Errorf("looking for %s: %w", dir, err)
	}
	if err == nil && found.Stat.Mode&(fs.ModeDir|fs.ModeSymlink) == 0 { // Docker would refuse too, but tar would delete the file
		return false, fmt.Errorf("cannot overwrite non-directory %s with a folder", dir)
	}
	f.known[dir] = err == nil
	return f.known[dir], nil
}
