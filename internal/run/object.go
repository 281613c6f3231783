package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// Object is a container, volume, network or image that has a run's label.
type Object struct {
	Kind    Kind
	ID      string
	Name    string
	Run     string
	Build   string // for an image that Engine.Build made, or one of its stages: that build's name
	Group   string // the name of its group, if it is in one
	Created time.Time
}

// Objects lists what the run with this id owns on e or, if id is empty, what
// any run owns.
func Objects(ctx context.Context, e *engine.Engine, id string) ([]Object, error) {
	return objects(ctx, e, id, true)
}

func objects(ctx context.Context, e *engine.Engine, id string, images bool) ([]Object, error) {
	l := lister{engine: e, run: id, filters: client.Filters{}.Add("label", strings.TrimSuffix(label.Run+"="+id, "="))}
	var all []Object
	// Containers are listed first. If one is listed while the engine is still creating it,
	// its volumes exist already, so the next listing has them.
	lists := []func(context.Context) error{l.containers, l.volumes, l.networks}
	if images {
		lists = append(lists, l.images)
	}
	for _, list := range lists {
		err := engine.Retry(ctx, func(ctx context.Context) error {
			l.found = nil
			return list(ctx)
		})
		if err != nil {
			return nil, fmt.Errorf("listing what is labelled: %w", err)
		}
		all = append(all, l.found...)
	}
	return all, nil
}

type lister struct {
	engine  *engine.Engine
	run     string
	filters client.Filters
	found   []Object
}

// add checks the labels again. Otherwise, on an engine that ignores a filter, we would
// remove somebody else's container.
func (l *lister) add(o Object, labels map[string]string) {
	o.Run, o.Group = labels[label.Run], labels[label.Group]
	if o.Run != "" && o.Run == cmp.Or(l.run, o.Run) && labels[label.Shared] != "1" && !label.Newer(labels) {
		l.found = append(l.found, o)
	}
}

func (l *lister) containers(ctx context.Context) error {
	list, err := l.engine.API().ContainerList(ctx, client.ContainerListOptions{All: true, Filters: l.filters})
	for _, c := range list.Items {
		l.add(Object{Kind: Container, ID: c.ID, Name: strings.TrimPrefix(first(c.Names), "/"), Created: time.Unix(c.Created, 0)}, c.Labels)
	}
	return err
}

func (l *lister) volumes(ctx context.Context) error {
	list, err := l.engine.API().VolumeList(ctx, client.VolumeListOptions{Filters: l.filters})
	for _, v := range list.Items {
		created, err := time.Parse(time.RFC3339, v.CreatedAt)
		if err != nil {
			created = time.Now() // an unknown age must never count as old
		}
		l.add(Object{Kind: Volume, ID: v.Name, Name: v.Name, Created: created}, v.Labels)
	}
	return err
}

func (l *lister) networks(ctx context.Context) error {
	list, err := l.engine.API().NetworkList(ctx, client.NetworkListOptions{Filters: l.filters})
	for _, n := range list.Items {
		l.add(Object{Kind: Network, ID: n.ID, Name: n.Name, Created: n.Created}, n.Labels)
	}
	return err
}

func (l *lister) images(ctx context.Context) error {
	list, err := l.engine.Images(ctx, client.ImageListOptions{Filters: l.filters})
	for _, i := range list {
		l.add(Object{Kind: Image, ID: i.ID, Name: first(i.RepoTags), Build: i.Labels[label.Build], Created: time.Unix(i.Created, 0)}, i.Labels)
	}
	return err
}

func first(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

// RemoveObjects removes containers, and then what they were using.
func RemoveObjects(ctx context.Context, e *engine.Engine, objects []Object) error {
	var containers, others []Object
	var builds []string
	for _, o := range objects {
		switch {
		case o.Kind == Container:
			containers = append(containers, o)
		case o.Build == "":
			others = append(others, o)
		case !slices.Contains(builds, o.Build):
			builds = append(builds, o.Build)
		}
	}
	removeOne := func(o Object) error { return Remove(ctx, e, o.Kind, o.ID) }
	return errors.Join(Each(containers, removeOne), Each(others, removeOne), e.RemoveBuilds(ctx, builds...))
}

// Remove removes one object. The caller has proof that it is ours.
func Remove(ctx context.Context, e *engine.Engine, kind Kind, id string) error {
	switch kind {
	case Container:
		return e.RemoveContainer(ctx, id)
	case Volume:
		return e.RemoveVolume(ctx, id)
	case Network:
		return e.RemoveNetwork(ctx, id)
	case Image:
		return e.RemoveImage(ctx, id)
	}
	return fmt.Errorf("a %s is not an engine's object", kind)
}
