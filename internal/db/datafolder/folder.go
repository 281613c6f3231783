// Package datafolder caches, in volumes, the data folders that database images
// have initialised. A dedicated server boots from a copy of one, and so skips
// the initialisation.
package datafolder

import (
	"context"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/volume"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// A cached data folder is two volumes, because a volume's labels cannot be
// changed to mark it ready. The data volume is made first. The pointer volume
// is empty, is named after the key, and is made last, with a label that names
// the data volume.
const (
	keyLabel      = label.Prefix + "folder.v1.key" // on both volumes
	imageLabel    = label.Prefix + "folder.v1.image"
	imageIDLabel  = label.Prefix + "folder.v1.image-id"
	passwordLabel = label.Prefix + "folder.v1.password"
	dataLabel     = label.Prefix + "folder.v1.data" // on the pointer volume only
)

func pointerName(key string) string { return run.NamePrefix + "data-v1-" + key }

// Folder is a data folder that an image has initialised, in a volume.
type Folder struct {
	Volume  string
	Image   string
	Created time.Time
	Ready   bool // false while it is being made, or if its maker died
	// Password is the one that the folder was initialised with. Each server that
	// boots from it changes the password at once.
	Password string

	engine         *engine.Engine
	key            string
	imageID, build string    // as in [Image]
	draft          *run.Note // the run's note of the volume, until Complete
}

func folderOf(e *engine.Engine, v volume.Volume) *Folder {
	created, _ := time.Parse(time.RFC3339, v.CreatedAt) // if this fails, the folder counts as the oldest
	return &Folder{
		Volume: v.Name, Image: v.Labels[imageLabel], Created: created, Password: v.Labels[passwordLabel],
		engine: e, key: v.Labels[keyLabel], imageID: v.Labels[imageIDLabel], build: v.Labels[label.Build],
	}
}

// Find returns the ready folder with this key, or nil. It removes a pointer
// volume whose data volume is gone.
func Find(ctx context.Context, e *engine.Engine, key string) (*Folder, error) {
	pointer, err := e.API().VolumeInspect(ctx, pointerName(key), client.VolumeInspectOptions{})
	switch {
	case errdefs.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case pointer.Volume.Labels[keyLabel] != key:
		return nil, fmt.Errorf("volume %s lacks the label %s, so it is somebody else's; it was left alone", pointerName(key), keyLabel)
	}
	data, err := e.API().VolumeInspect(ctx, pointer.Volume.Labels[dataLabel], client.VolumeInspectOptions{})
	if errdefs.IsNotFound(err) || err == nil && data.Volume.Labels[keyLabel] != key {
		return nil, e.RemoveVolume(ctx, pointerName(key))
	} else if err != nil {
		return nil, err
	}
	folder := folderOf(e, data.Volume)
	folder.Ready = true
	return folder, nil
}

// Image identifies the image that initialises a folder.
type Image struct {
	Name, ID string
	// Build is the image's [label.Build], if a test built it. The folder is then
	// removed with the image.
	Build string
}

// Begin makes the empty data volume of a folder. Unless [Folder.Complete] is
// called, the volume is removed when the current run is reaped.
func Begin(ctx context.Context, e *engine.Engine, key string, image Image, password string) (*Folder, error) {
	r, err := run.Current()
	if err != nil {
		return nil, err
	}
	note, err := r.NotePending(e, run.Draft, pointerName(key)+"-"+run.RandomID(), "")
	if err != nil {
		return nil, err
	}
	labels := volumeLabels(key, image.Build)
	labels[imageLabel], labels[imageIDLabel], labels[passwordLabel], labels[label.Maker] = image.Name, image.ID, password, r.ID
	made, err := e.API().VolumeCreate(ctx, client.VolumeCreateOptions{Name: note.Name, Labels: labels})
	if err != nil {
		return nil, err
	}
	folder := folderOf(e, made.Volume)
	folder.draft = note
	return folder, note.Advance(run.Made)
}

// volumeLabels returns the labels that both of a folder's volumes have.
func volumeLabels(key, build string) map[string]string {
	labels := label.OfShared()
	if labels[keyLabel] = key; build != "" {
		labels[label.Build] = build
	}
	return labels
}

// Complete marks the folder ready, and returns the folder that now has its key.
// That is a different folder if another process completed one first.
func (f *Folder) Complete(ctx context.Context) (*Folder, error) {
	labels := volumeLabels(f.key, f.build)
	labels[dataLabel] = f.Volume
	_, createErr := f.engine.API().VolumeCreate(ctx, client.VolumeCreateOptions{Name: pointerName(f.key), Labels: labels})
	ready, err := Find(ctx, f.engine, f.key)
	switch {
	case ready != nil && ready.Volume == f.Volume:
		return ready, f.draft.Forget()
	case ready != nil || err != nil:
		return ready, err
	case createErr != nil:
		return nil, createErr
	}
	return nil, fmt.Errorf("volume %s was removed while it was being made", f.Volume)
}

// List lists the engine's cached data folders.
func List(ctx context.Context, e *engine.Engine) ([]*Folder, error) {
	list, err := e.API().VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("label", keyLabel)})
	if err != nil {
		return nil, fmt.Errorf("listing cached data folders: %w", err)
	}
	ready := map[string]bool{}
	for _, v := range list.Items {
		ready[v.Labels[dataLabel]] = true
	}
	var folders []*Folder
	for _, v := range list.Items {
		if v.Labels[keyLabel] != "" && v.Labels[dataLabel] == "" && v.Labels[label.Shared] == "1" && !label.Newer(v.Labels) {
			folder := folderOf(e, v)
			folder.Ready = ready[v.Name]
			folders = append(folders, folder)
		}
	}
	return folders, nil
}

// Orphaned reports whether the engine says that the folder's image is gone.
func (f *Folder) Orphaned(ctx context.Context) bool {
	if f.imageID == "" {
		return false
	}
	_, err := f.engine.API().ImageInspect(ctx, f.imageID)
	return errdefs.IsNotFound(err)
}

// Remove removes the folder. If a container has it mounted, the error satisfies
// errdefs.IsConflict, and the folder stays usable.
func (f *Folder) Remove(ctx context.Context) error {
	if _, err := f.engine.API().VolumeRemove(ctx, f.Volume, client.VolumeRemoveOptions{}); err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("removing the cached data folder %s: %w", f.Volume, err)
	}
	_, err := Find(ctx, f.engine, f.key) // this removes the pointer volume
	return err
}
