package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// RemoveBuilds removes everything whose [label.Build] is one of names: the image of every
// step of those builds, and the volumes that were filled from them.
//
// It does not ask the engine to prune an image's parents. The containerd image store would
// remove a parent that another stage still uses, and then lose track of that stage's
// steps. Either store would remove a base image that has no tag.
func (e *Engine) RemoveBuilds(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	filter := label.Build
	if len(names) == 1 {
		filter += "=" + names[0]
	}
	filters := client.Filters{}.Add("label", filter)
	wanted := func(labels map[string]string) bool { return slices.Contains(names, labels[label.Build]) }
	// Remove the volumes first. Once the images are gone, a later attempt would not know to
	// look for them.
	if err := e.removeBuildVolumes(ctx, filters, wanted); err != nil {
		return err
	}
	images, err := e.Images(ctx, client.ImageListOptions{All: true, Filters: filters})
	if err != nil {
		return fmt.Errorf("listing images: %w", err)
	}
	steps := map[string]image.Summary{}
	for _, step := range images {
		if wanted(step.Labels) {
			steps[step.ID] = step
		}
	}
	for _, id := range childrenFirst(steps) {
		// After a failure the parents stay, so that another attempt can follow their chain.
		if err := e.removeImage(ctx, id, client.ImageRemoveOptions{Force: true}); err != nil {
			return err
		}
	}
	return nil
}

// removeBuildVolumes removes the wanted volumes, except those that a kept container
// mounts.
func (e *Engine) removeBuildVolumes(ctx context.Context, filters client.Filters, wanted func(map[string]string) bool) error {
	volumes, err := e.api.VolumeList(ctx, client.VolumeListOptions{Filters: filters})
	for _, v := range volumes.Items {
		if wanted(v.Labels) {
			if removeErr := e.RemoveVolume(ctx, v.Name); !errdefs.IsConflict(removeErr) {
				err = errors.Join(err, removeErr)
			}
		}
	}
	return err
}

// Images lists images. On the containerd image store a listing fails, even with
// "not found", if an image is removed meanwhile, so a refusal is tried again.
func (e *Engine) Images(ctx context.Context, o client.ImageListOptions) ([]image.Summary, error) {
	var list client.ImageListResult
	err := async.Timebox(ctx, func(ctx context.Context) (err error) {
		if list, err = e.api.ImageList(ctx, o); errdefs.IsNotFound(err) || errdefs.IsInternal(err) {
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: -1, Attempts: 8, Interval: 10 * time.Millisecond, Backoff: 2})
	return list.Items, err
}

func childrenFirst(images map[string]image.Summary) []string {
	ancestors := func(id string) (n int) {
		for at, found := images[id]; found; at, found = images[at.ParentID] {
			n++
		}
		return n
	}
	return slices.SortedFunc(maps.Keys(images), func(a, b string) int { return cmp.Compare(ancestors(b), ancestors(a)) })
}
