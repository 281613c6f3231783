package engine

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/ssh"
)

// InnerDirectory names the folder that containers mount. It is inside an outer folder,
// which stays ours even if a container changes the inner one's owner.
const InnerDirectory = "d"

// HelperOwner records a short-lived helper container on e, so that it is reaped if this
// process dies. It calls use, which creates the container with that name and those labels,
// and removes it.
type HelperOwner func(e *Engine, use func(name string, labels map[string]string) error) error

// RemoveLocalDirectory removes the outer folder of a local directory that containers have
// written to. If that takes a helper container, owner records it.
func RemoveLocalDirectory(ctx context.Context, ep Endpoint, path string, owner HelperOwner) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	e, openErr := Open(ctx, ep)
	if openErr != nil {
		return errors.Join(err, openErr)
	}
	if engineErr := e.replaceInnerFolder(ctx, path, owner); engineErr != nil {
		return fmt.Errorf("%w; and through the engine: %w", err, engineErr)
	}
	return os.RemoveAll(path)
}

// RemoteDirectory returns the directory of this name on the host of an ssh://
// engine, whether or not it has been made.
func (e *Engine) RemoteDirectory(name string) ssh.Directory {
	return ssh.Directory{Host: e.ssh, Path: path.Join("/tmp", name, InnerDirectory)}
}

// RemoveRemoteDirectory is [RemoveLocalDirectory] for a [Engine.RemoteDirectory].
func RemoveRemoteDirectory(ctx context.Context, ep Endpoint, name string, owner HelperOwner) error {
	e, err := Open(ctx, ep)
	if err != nil {
		return err
	}
	dir := e.RemoteDirectory(name)
	if err = dir.Remove(ctx); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if engineErr := e.replaceInnerFolder(ctx, path.Dir(dir.Path), owner); engineErr != nil {
		return fmt.Errorf("%w; and through the engine: %w", err, engineErr)
	}
	return dir.Remove(ctx)
}

// replaceInnerFolder makes the engine replace the inner folder of dir with an empty file.
// That deletes the files that another user in a container left there. Any image will do,
// because the container never starts.
func (e *Engine) replaceInnerFolder(ctx context.Context, dir string, owner HelperOwner) error {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	if err := files.WriteHeader(&tar.Header{Name: InnerDirectory, Mode: 0o600}); err != nil {
		return err
	}
	if err := files.Close(); err != nil {
		return err
	}
	images, err := e.Images(ctx, client.ImageListOptions{})
	if err != nil {
		return err
	}
	if len(images) == 0 {
		return errors.New("it has no image to make a container from")
	}
	// A new image may belong to a test that is about to remove it.
	oldest := slices.MinFunc(images, func(a, b image.Summary) int { return cmp.Compare(a.Created, b.Created) })
	const target = "/zukhruf-testing"
	return owner(e, func(name string, labels map[string]string) (err error) {
		created, err := e.api.ContainerCreate(ctx, client.ContainerCreateOptions{
			Name:   name,
			Config: &container.Config{Image: oldest.ID, Cmd: []string{"never-started"}, Labels: labels},
			HostConfig: &container.HostConfig{
				NetworkMode: "none",
				Mounts:      []mount.Mount{{Type: mount.TypeBind, Source: dir, Target: target}},
			},
		})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, e.RemoveContainer(ctx, created.ID)) }()
		_, err = e.api.CopyToContainer(ctx, created.ID, client.CopyToContainerOptions{
			DestinationPath: target, Content: &archive, AllowOverwriteDirWithFile: true,
		})
		return err
	})
}
