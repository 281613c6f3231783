package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

// RemoveLocalDirectory removes a directory of this machine that containers
// have written to. Any container that it needs for that gets labels.
func RemoveLocalDirectory(ctx context.Context, ep Endpoint, path string, labels map[string]string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	e, openErr := Open(ctx, ep)
	if openErr != nil {
		return errors.Join(err, openErr)
	}
	if flattenErr := e.flatten(ctx, path, labels); flattenErr != nil {
		return fmt.Errorf("%w; and through the engine: %w", err, flattenErr)
	}
	return os.RemoveAll(path)
}

// flatten has the engine replace each entry of dir with an empty file. That
// deletes what another user in a container left below it, and asks nothing of
// an image, because the container never starts.
func (e *Engine) flatten(ctx context.Context, dir string, labels map[string]string) (err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for _, entry := range entries {
		if err := files.WriteHeader(&tar.Header{Name: entry.Name(), Mode: 0o600}); err != nil {
			return err
		}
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
	created, err := e.api.ContainerCreate(ctx, client.ContainerCreateOptions{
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
}
