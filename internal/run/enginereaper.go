package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// engineReaper reaps one run on one engine. It removes objects by their labels. The notes
// only tell it that there is something to look for.
type engineReaper struct {
	record Record
	notes  []*Note
	kept   bool      // remove kept fixtures too
	ended  time.Time // when the run ended, if that is known

	engine        *engine.Engine
	listed        time.Time
	seen          map[resource]bool
	createPending bool
}

type resource struct {
	kind Kind
	name string
}

func (r *engineReaper) run(ctx context.Context, cache *engineCache) (err error) {
	if r.engine, err = cache.open(); err != nil {
		return err
	}
	dropped := make(chan error)
	go func() { dropped <- r.dropDatabases(ctx) }()
	if err := errors.Join(r.removeLabelled(ctx, cache), <-dropped); err != nil {
		return err
	}
	keptDatabases := !r.kept && slices.ContainsFunc(r.notes, func(n *Note) bool { return n.Kind == Database && n.Stage == Kept })
	var errs []error
	for _, n := range r.notes {
		switch {
		case !n.needsReaping() && !r.kept, n.Kind == Draft && r.mustKeepVolumes():
		case n.Kind == Databases && keptDatabases:
			errs = append(errs, n.Advance(onlyKeptLeft))
		case n.Kind == Directory:
			errs = append(errs, r.record.RemoveDirectory(ctx, n))
		case n.Kind == Draft:
			errs = append(errs, r.removeDraft(ctx, n))
		case r.mayYetAppear(n):
			r.createPending = true
		default:
			errs = append(errs, n.Forget())
		}
	}
	return errors.Join(errs...)
}

// mayYetAppear reports whether the engine may still be creating the note's resource.
func (r *engineReaper) mayYetAppear(n *Note) bool {
	since := n.Written
	// A build can take any time after its note was written, and can finish a step after the
	// run has ended. So for a build, the limit counts from the run's end. The same goes for a group.
	if (n.Kind == Image || n.Kind == Group) && r.ended.After(since) {
		since = r.ended
	}
	return n.Stage == Pending && !r.seen[resource{n.Kind, n.Name}] && r.listed.Sub(since).Abs() < engine.PendingCreateLimit
}

// mustKeepVolumes reports whether a container's create may still finish. If its volume
// were gone by then, the engine would create it again, with no label to reap it by.
func (r *engineReaper) mustKeepVolumes() bool {
	return slices.ContainsFunc(r.notes, func(n *Note) bool { return n.Kind == Container && r.mayYetAppear(n) })
}

func (r *engineReaper) removeLabelled(ctx context.Context, cache *engineCache) error {
	if !slices.ContainsFunc(r.notes, func(n *Note) bool { return n.Kind != Databases && n.Kind != Database }) {
		return nil
	}
	list := cache.list
	if slices.ContainsFunc(r.notes, func(n *Note) bool { return n.Kind == Image || n.Kind == Group || n.Kind == labelled }) {
		list = cache.listWithImages
	}
	all, err := list()
	if err != nil {
		return err
	}
	r.listed = all.began
	objects := slices.Clone(all.byRun[r.record.ID])
	keep := map[resource]bool{}
	for _, n := range r.notes {
		keep[resource{n.Kind, n.Name}] = keep[resource{n.Kind, n.Name}] || n.Stage == Kept && !r.kept
	}
	r.seen = map[resource]bool{}
	for _, o := range objects {
		r.seen[resource{o.Kind, o.Name}] = true
	}
	held := r.mustKeepVolumes()
	err = RemoveObjects(ctx, r.engine, slices.DeleteFunc(objects, func(o Object) bool {
		return keep[resource{o.Kind, cmp.Or(o.Build, o.Name)}] || keep[resource{Group, o.Group}] || o.Kind == Volume && held
	}))
	for _, n := range r.notes {
		if err == nil && n.Kind == Group && n.Stage == Pending {
			err = r.removeRemadeVolumes(ctx, n)
		}
	}
	return err
}

// removeDraft removes a shared volume that the run was filling. It leaves one that a
// container still mounts, because then the volume was completed, or the container is kept.
func (r *engineReaper) removeDraft(ctx context.Context, n *Note) error {
	found, err := r.engine.API().VolumeInspect(ctx, n.Name, client.VolumeInspectOptions{})
	switch labels := found.Volume.Labels; {
	case errdefs.IsNotFound(err) && n.Stage == Pending && time.Since(n.Written).Abs() < engine.PendingCreateLimit:
		r.createPending = true
		return nil
	case err == nil && labels[label.Maker] == r.record.ID && !label.Newer(labels):
		err = r.engine.RemoveVolume(ctx, n.Name)
	}
	if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
		return err
	}
	return n.Forget()
}
