package run

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// NewGroupName returns a name for a [Group]. It is shorter than one from [Record.NewName],
// because it starts the names of containers, and a host name has at most 63 characters.
func (r Record) NewGroupName() string { return r.namePrefix() + RandomID()[:8] }

// RemoveGroup removes everything in one of the run's groups. It looks for images only if
// images is true, because listing them is slow.
func (r Record) RemoveGroup(ctx context.Context, e *engine.Engine, name string, images bool) error {
	members, err := objects(ctx, e, r.ID, images)
	if err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(o Object) bool { return o.Group != name })
	for i := range members {
		members[i].Build = "" // an image inherits this from its base, which is not the group's to remove
	}
	return RemoveObjects(ctx, e, members)
}

// removeRemadeVolumes removes the volumes that are named for a group. If a container's
// create finishes after its volume was removed, the engine makes that volume again, with no
// labels. Its name still has the ids of the run and the group.
func (r *engineReaper) removeRemadeVolumes(ctx context.Context, n *Note) error {
	if !strings.HasPrefix(n.Name, r.record.namePrefix()) {
		return nil
	}
	list, err := r.engine.API().VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("name", n.Name)})
	for _, v := range list.Items {
		if strings.HasPrefix(v.Name, n.Name+"_") {
			// This fails if the container came after the listing. The next attempt removes both.
			if removeErr := r.engine.RemoveVolume(ctx, v.Name); !errdefs.IsConflict(removeErr) {
				err = errors.Join(err, removeErr)
			}
		}
	}
	return err
}
