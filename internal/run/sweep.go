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

// sweep reaps one run on one engine. Labels, not notes, decide what it removes
// there: a note only proves that there is something to look for.
type sweep struct {
	record Record
	notes  []*Note
	kept   bool      // remove kept fixtures too
	ended  time.Time // when the run ended, if that is known

	engine    *engine.Engine
	listed    time.Time
	seen      map[thing]bool
	unsettled bool
}

type thing struct {
	kind Kind
	name string
}

func (s *sweep) run(ctx context.Context, at *site) (err error) {
	if s.engine, err = at.open(); err != nil {
		return err
	}
	dropped := make(chan error)
	go func() { dropped <- s.dropDatabases(ctx) }()
	if err := errors.Join(s.removeLabelled(ctx, at), <-dropped); err != nil {
		return err
	}
	keptDatabases := !s.kept && slices.ContainsFunc(s.notes, func(n *Note) bool { return n.Kind == Database && n.Stage == Kept })
	var errs []error
	for _, n := range s.notes {
		switch {
		case !n.due() && !s.kept, n.Kind == Draft && s.holdsVolumes():
		case n.Kind == Databases && keptDatabases:
			errs = append(errs, n.Advance(Swept))
		case n.Kind == Directory:
			errs = append(errs, s.record.RemoveDirectory(ctx, n))
		case n.Kind == Draft:
			errs = append(errs, s.removeDraft(ctx, n))
		case s.awaits(n):
			s.unsettled = true
		default:
			errs = append(errs, n.Forget())
		}
	}
	return errors.Join(errs...)
}

// awaits reports whether the engine may yet create the note's thing.
func (s *sweep) awaits(n *Note) bool {
	since := n.Written
	// A build goes on for any time after its note, and can finish a step after the run's end.
	if n.Kind == Image && s.ended.After(since) {
		since = s.ended
	}
	return n.Stage == Pending && !s.seen[thing{n.Kind, n.Name}] && s.listed.Sub(since).Abs() < engine.SettleLimit
}

// holdsVolumes reports whether a container's create may yet finish. It would
// make a missing volume anew, with no label to reap it by.
func (s *sweep) holdsVolumes() bool {
	return slices.ContainsFunc(s.notes, func(n *Note) bool { return n.Kind == Container && s.awaits(n) })
}

func (s *sweep) removeLabelled(ctx context.Context, at *site) error {
	if !slices.ContainsFunc(s.notes, func(n *Note) bool { return n.Kind != Databases && n.Kind != Database }) {
		return nil
	}
	list := at.list
	if slices.ContainsFunc(s.notes, func(n *Note) bool { return n.Kind == Image || n.Kind == Labelled }) {
		list = at.listWithImages
	}
	all, err := list()
	if err != nil {
		return err
	}
	s.listed = all.began
	objects := slices.Clone(all.byRun[s.record.ID])
	spared := map[thing]bool{}
	for _, n := range s.notes {
		spared[thing{n.Kind, n.Name}] = spared[thing{n.Kind, n.Name}] || n.Stage == Kept && !s.kept
	}
	s.seen = map[thing]bool{}
	for _, o := range objects {
		s.seen[thing{o.Kind, o.Name}] = true
	}
	held := s.holdsVolumes()
	return RemoveObjects(ctx, s.engine, slices.DeleteFunc(objects, func(o Object) bool {
		return spared[thing{o.Kind, cmp.Or(o.Build, o.Name)}] || o.Kind == Volume && held
	}))
}

// removeDraft leaves a volume that a container still has: it was completed, or
// its container is kept.
func (s *sweep) removeDraft(ctx context.Context, n *Note) error {
	found, err := s.engine.API().VolumeInspect(ctx, n.Name, client.VolumeInspectOptions{})
	switch labels := found.Volume.Labels; {
	case errdefs.IsNotFound(err) && n.Stage == Pending && time.Since(n.Written).Abs() < engine.SettleLimit:
		s.unsettled = true
		return nil
	case err == nil && labels[label.Maker] == s.record.ID && !label.Newer(labels):
		err = s.engine.RemoveVolume(ctx, n.Name)
	}
	if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
		return err
	}
	return n.Forget()
}
