package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/volume"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
)

// volumeFolder is named by a hash, so that no name can lead out of the root.
func (e *Engine) volumeFolder(name string) string {
	return e.path(volumesFolder, fmt.Sprintf("%.12x", sha256.Sum256([]byte(name))))
}

// VolumeCreate makes a folder that servers can mount. Like Docker's, it returns
// the volume of that name if there is one.
func (e *Engine) VolumeCreate(ctx context.Context, o client.VolumeCreateOptions) (made client.VolumeCreateResult, err error) {
	dir := e.volumeFolder(o.Name)
	err = e.locked(ctx, func() error {
		if err := readRecord(dir, &made.Volume); !errdefs.IsNotFound(err) {
			return err
		}
		e.sweep()
		files := filepath.Join(dir, filesFolder)
		if err := errors.Join(makeTraversable(dir), os.Mkdir(files, 0o700), giveToServerUser(files)); err != nil {
			return err
		}
		made.Volume = volume.Volume{Name: o.Name, Labels: o.Labels, CreatedAt: time.Now().Format(time.RFC3339)}
		return writeRecord(dir, made.Volume)
	})
	return made, err
}

// VolumeInspect describes a volume.
func (e *Engine) VolumeInspect(_ context.Context, name string, _ client.VolumeInspectOptions) (found client.VolumeInspectResult, err error) {
	err = readRecord(e.volumeFolder(name), &found.Volume)
	return found, err
}

// VolumeList lists volumes. It knows the filter label.
func (e *Engine) VolumeList(_ context.Context, o client.VolumeListOptions) (list client.VolumeListResult, err error) {
	dirs, err := e.folders(volumesFolder)
	for _, dir := range dirs {
		var v volume.Volume
		if readRecord(dir, &v) == nil && backend.HasLabels(v.Labels, o.Filters) {
			list.Items = append(list.Items, v)
		}
	}
	return list, err
}

// VolumeRemove removes a volume, unless a server mounts it.
func (e *Engine) VolumeRemove(ctx context.Context, name string, _ client.VolumeRemoveOptions) (client.VolumeRemoveResult, error) {
	return client.VolumeRemoveResult{}, e.locked(ctx, func() error {
		users, err := e.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("volume", name)})
		if err != nil {
			return err
		} else if len(users.Items) > 0 {
			return errdefs.ErrConflict.WithMessage("the volume " + name + " is in use")
		}
		// The record goes first, so that a half-removed volume is never used.
		if err := os.RemoveAll(filepath.Join(e.volumeFolder(name), recordFile)); err != nil {
			return err
		}
		return os.RemoveAll(e.volumeFolder(name))
	})
}
