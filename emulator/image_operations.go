package emulator

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/api/types/storage"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// imageConfig is the part of a container's configuration that an image has.
type imageConfig struct {
	User         string                  `json:",omitempty"`
	ExposedPorts network.PortSet         `json:",omitempty"`
	Env          []string                `json:",omitempty"`
	Entrypoint   []string                `json:",omitempty"`
	Cmd          []string                `json:",omitempty"`
	Volumes      map[string]struct{}     `json:",omitempty"`
	WorkingDir   string                  `json:",omitempty"`
	Labels       map[string]string       `json:",omitempty"`
	StopSignal   string                  `json:",omitempty"`
	Healthcheck  *container.HealthConfig `json:",omitempty"`
}

// imageInspection replaces Config, whose type depends on the API's version.
type imageInspection[Config any] struct {
	image.InspectResponse
	Config Config
}

func inspectImage(call *service.Call) error {
	i, err := findImage(call.View(), call.Param("name"))
	if err != nil {
		return err
	}
	view := image.InspectResponse{
		ID: i.ID, RepoTags: append([]string{}, i.Tags...), RepoDigests: append([]string{}, i.Digests...),
		Created: i.Created.Format(time.RFC3339Nano), RootFS: image.RootFS{Type: "layers"}, Metadata: image.Metadata{LastTagTime: i.Tagged},
		GraphDriver: &storage.DriverData{Name: storageDriver, Data: map[string]string{}},
	}
	view.Os, view.Architecture, _ = strings.Cut(i.Platform, "/")
	view.Architecture, view.Variant, _ = strings.Cut(view.Architecture, "/")
	c := i.Config
	if apiBefore(call, "1.50") {
		return call.JSON(http.StatusOK, imageInspection[container.Config]{view, c})
	}
	return call.JSON(http.StatusOK, imageInspection[imageConfig]{view, imageConfig{
		c.User, c.ExposedPorts, c.Env, c.Entrypoint, c.Cmd, c.Volumes, c.WorkingDir, c.Labels, c.StopSignal, c.Healthcheck,
	}})
}

func (i imageRecord) dangling() bool { return len(i.Tags)+len(i.Digests) == 0 }

// imageUsers returns the ids of each image's containers. It scans all
// containers. An index would slow every change of a container, and these
// operations are rare.
func imageUsers(tx *service.Tx) map[string][]string {
	users := map[string][]string{}
	for id, c := range containers.All(tx) {
		users[c.ImageID] = append(users[c.ImageID], id)
	}
	return users
}

func listImages(call *service.Call) error {
	set, err := filters.Parse(call.Query().Get("filters"), "before", "dangling", "label", "label!", "reference", "since", "until")
	if err != nil {
		return err
	}
	tx := call.View()
	matches, err := imageFilter(tx, set)
	if err != nil {
		return err
	}
	unwanted := func(name string) bool {
		return !set.Any("reference", func(pattern string) bool {
			whole, _ := path.Match(pattern, name) // a malformed pattern matches nothing
			repository, _ := path.Match(pattern, repositoryOf(name))
			return whole || repository
		})
	}
	list, users := []image.Summary{}, imageUsers(tx)
	for _, i := range images.Backward(tx) {
		s := image.Summary{
			ID: i.ID, Created: i.Created.Unix(), Labels: i.Config.Labels, Containers: -1, SharedSize: -1,
			RepoTags: slices.DeleteFunc(append([]string{}, i.Tags...), unwanted), RepoDigests: slices.DeleteFunc(append([]string{}, i.Digests...), unwanted),
		}
		if !matches(i) || len(set["reference"]) > 0 && len(s.RepoTags)+len(s.RepoDigests) == 0 {
			continue
		}
		if !apiBefore(call, "1.51") {
			s.Containers = int64(len(users[i.ID]))
		}
		list = append(list, s)
	}
	return call.JSON(http.StatusOK, list)
}

func imageFilter(tx *service.Tx, set filters.Set) (func(imageRecord) bool, error) {
	dangling, danglingErr := set.Bool("dangling", false)
	labelled, untilErr := set.Prunable(tx.Now())
	if err := cmp.Or(danglingErr, untilErr); err != nil {
		return nil, err
	}
	var bounds []func(time.Time) bool
	for _, name := range []string{"before", "since"} {
		for _, ref := range set[name] {
			bound, err := findImage(tx, ref)
			if err != nil {
				return nil, err
			}
			bounds = append(bounds, map[string]func(time.Time) bool{"before": bound.Created.After, "since": bound.Created.Before}[name])
		}
	}
	return func(i imageRecord) bool {
		return labelled(i.Created, i.Config.Labels) && (set["dangling"] == nil || dangling == i.dangling()) &&
			!slices.ContainsFunc(bounds, func(within func(time.Time) bool) bool { return !within(i.Created) })
	}, nil
}

func deleteImage(call *service.Call) error {
	if err := refuseParameters(call, "removing an image by", "platforms"); err != nil {
		return err
	}
	force := boolParam(call, "force")
	return mutateAndReply(call, http.StatusOK, func(tx *service.Tx) ([]image.DeleteResponse, error) {
		i, name, err := resolveImage(tx, call.Param("name"))
		if err != nil {
			return nil, err
		}
		call.Annotate("imageId", i.ID)
		users := imageUsers(tx)[i.ID]
		if name == "" {
			if err := i.checkRemoval(tx, users, force); err != nil {
				return nil, err
			}
			return i.remove(tx), nil
		}
		rest := i.without(name)
		switch {
		case rest.dangling() && len(users) == 0:
			return i.remove(tx), nil
		case rest.dangling() && !force:
			return nil, refusal.Conflict("conflict: unable to delete %s (must be forced) - container %s is using its referenced image %s", name, shortID(users[0]), shortID(i.ID))
		}
		images.Put(tx, i.ID, rest)
		i.emit(tx, events.ActionUnTag, i.ID, name)
		return []image.DeleteResponse{{Untagged: name}}, nil
	})
}

// checkRemoval returns why an image cannot be removed by its id, or nil.
func (i imageRecord) checkRemoval(tx *service.Tx, users []string, force bool) error {
	const conflict = "conflict: unable to delete %s (%s be forced) - image is %s"
	for _, id := range users {
		if c, _ := containers.Get(tx, id); c.running() {
			return refusal.Conflict(conflict, shortID(i.ID), "cannot", "being used by running container "+shortID(c.ID))
		}
	}
	if len(users) > 0 && !force {
		return refusal.Conflict(conflict, shortID(i.ID), "must", "being used by stopped container "+shortID(users[0]))
	} else if len(i.Tags) > 1 && !force {
		return refusal.Conflict(conflict, shortID(i.ID), "must", "referenced in multiple repositories")
	}
	return nil
}

func (i imageRecord) remove(tx *service.Tx) (report []image.DeleteResponse) {
	names := i.Tags
	if len(names) == 0 {
		names = i.Digests
	}
	for _, name := range names {
		i.emit(tx, events.ActionUnTag, i.ID, name)
		report = append(report, image.DeleteResponse{Untagged: name})
	}
	images.Delete(tx, i.ID)
	i.emit(tx, events.ActionDelete, i.ID, i.ID)
	return append(report, image.DeleteResponse{Deleted: i.ID})
}

func pruneImages(call *service.Call) error {
	set, err := filters.Parse(call.Query().Get("filters"), "dangling", "label", "label!", "until")
	if err != nil {
		return err
	}
	return mutateAndReply(call, http.StatusOK, func(tx *service.Tx) (report image.PruneReport, err error) {
		danglingOnly, danglingErr := set.Bool("dangling", true)
		prunable, untilErr := set.Prunable(tx.Now())
		if err := cmp.Or(danglingErr, untilErr); err != nil {
			return report, err
		}
		users := imageUsers(tx)
		for id, i := range images.All(tx) {
			if len(users[id]) == 0 && (i.dangling() || !danglingOnly) && prunable(i.Created, i.Config.Labels) {
				report.ImagesDeleted = append(report.ImagesDeleted, i.remove(tx)...)
			}
		}
		emitPrune(tx, events.ImageEventType, 0)
		return report, nil
	})
}

func tagImage(call *service.Call) error {
	query := call.Query()
	if query.Get("repo") == "" {
		return refusal.Invalid("repository name must have at least one component")
	}
	named, err := withTag(query.Get("repo"), query.Get("tag"))
	if _, digested := named.(reference.Digested); digested {
		return refusal.Invalid("cannot import digest reference")
	} else if err != nil {
		return err
	} else if reference.FamiliarName(named) == "sha256" {
		return refusal.Invalid("refusing to create an ambiguous tag using digest algorithm as name")
	}
	return mutateAndReplyStatus(call, http.StatusCreated, func(tx *service.Tx) error {
		image, err := findImage(tx, call.Param("name"))
		if err != nil {
			return refusal.NotFound("%v", err)
		}
		image.Tags = []string{canonicalName(named)}
		storeImage(tx, image)
		image.emit(tx, events.ActionTag, image.ID, image.Tags[0])
		call.Annotate("imageId", image.ID)
		return nil
	})
}
