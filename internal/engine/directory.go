package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/ssh"
)

// InnerDirectory names the folder that containers get, inside one that stays
// ours whoever takes the inner one over.
const InnerDirectory = "d"

// Owner answers for a short-lived container on e. It calls use, which creates
// the container with that name and those labels, and removes it.
type Owner func(e *Engine, use func(name string, labels map[string]string) error) error

// RemoveLocalDirectory removes the outer folder of a directory of this machine
// that containers have written to. Any container that it needs for that is owner's.
func RemoveLocalDirectory(ctx context.Context, ep Endpoint, path string, owner Owner) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	e, openErr := Open(ctx, ep)
	if openErr != nil {
		return errors.Join(err, openErr)
	}
	if flattenErr := e.flatten(ctx, path, owner); flattenErr != nil {
		return fmt.Errorf("%w; and through the engine: %w", err, flattenErr)
	}
	return os.RemoveAll(path)
}

// RemoteDirectory returns the directory of this name on the host of an ssh://
// engine, whether or not it has been made.
func (e *Engine) RemoteDirectory(name string) ssh.Directory {
	return ssh.Directory{Host: e.ssh, Path: path.Join("/tmp", name, InnerDirectory)}
}

// RemoveRemoteDirectory is [RemoveLocalDirectory] for a [Engine.RemoteDirectory].
func RemoveRemoteDirectory(ctx context.Context, ep Endpoint, name string, owner Owner) error {
	e, err := Open(ctx, ep)
	if err != nil {
		return err
	}
	dir := e.RemoteDirectory(name)
	if err = dir.Remove(ctx); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if flattenErr := e.flatten(ctx, path.Dir(dir.Path), owner); flattenErr != nil {
		return fmt.Errorf("%w; and through the engine: %w", err, flattenErr)
	}
	return dir.Remove(ctx)
}

// flatten has the engine replace the inner folder of dir with an empty file. That
// deletes what another user in a container left below it, and asks nothing of
// an image, because the container never starts.
func (e *Engine) flatten(ctx context.Context, dir string, owner Owner) error {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	if err := files.WriteHeader(&tar.Header{Name: InnerDirectory, Mode: 0o600}); err != nil {
		return err
	}
	if err := files.Close(); err != nil {
		return err
	}
	images, err := e.api.ImageList(ctx, client.ImageListOptions{})
	if err != nil {
		return err
	}
	if len(images.Items) == 0 {
		return errors.New("it has no image to make a container from")
	}
	const target = "/zukhruf-testing"
	return owner(e, func(name string, labels map[string]string) (err error) {
		created, err := e.api.ContainerCreate(ctx, client.ContainerCreateOptions{
			Name:   name,
			Config: &container.Config{Image: images.Items[0].ID, Cmd: []string{"never-started"}, Labels: labels},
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
