package emulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/jsonstream"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const unpullable = "mockingbird/unpullable"

// withTag applies a "tag" parameter, which can also be a digest.
func withTag(repository, tag string) (reference.Named, error) {
	named, err := parseReference(strings.TrimSuffix(repository, ":"))
	switch {
	case err != nil || tag == "":
		return named, err
	case strings.HasPrefix(tag, "sha256:") || strings.HasPrefix(tag, "sha512:"):
		return parseReference(named.Name() + "@" + tag)
	}
	if _, digested := named.(reference.Digested); digested {
		return named, nil // a digest overrules a tag
	}
	if named, err = reference.WithTag(reference.TrimNamed(named), tag); err != nil {
		return nil, refusal.Invalid("%v", err)
	}
	return named, nil
}

func pullImage(call *service.Call) error {
	query := call.Query()
	platform, err := spec.ParsePlatform(query.Get("platform"))
	if err != nil {
		return err
	} else if query.Get("fromImage") == "" {
		return refusal.NotModelled("importing an image")
	}
	named, err := withTag(query.Get("fromImage"), query.Get("tag"))
	if err != nil {
		return err
	}
	name, repository := canonical(named), reference.FamiliarName(named)
	switch repository {
	case "scratch":
		return refusal.Forbidden("'scratch' is a reserved name")
	case unpullable:
		return refusal.NotFound("pull access denied for %s, repository does not exist or may require 'docker login'", repository)
	}
	var image imageRecord
	outcome := "Image is up to date"
	if err := mutate(call, func(tx *service.Tx) error {
		var present bool
		if image, present = imagesByName.Get(tx, name); !present || platform != "" && !spec.SamePlatform(image.Platform, platform) {
			if image, err = engineOf(tx).setup.fetch(name, platform); err != nil {
				return err
			}
			outcome = "Downloaded newer image"
			store(tx, image)
		}
		image.emit(tx, events.ActionPull, name, repository)
		call.Annotate("imageId", image.ID)
		return nil
	}); err != nil {
		return err
	}
	call.Header().Set("Content-Type", "application/json")
	call.WriteHeader(http.StatusOK)
	_, digest, _ := strings.Cut(name, "@")
	encoder := json.NewEncoder(call)
	return cmp.Or(
		encoder.Encode(jsonstream.Message{Status: "Pulling from " + reference.Path(named), ID: name[len(repository)+1:]}),
		encoder.Encode(jsonstream.Message{Status: "Digest: " + cmp.Or(digest, image.ID)}),
		encoder.Encode(jsonstream.Message{Status: "Status: " + outcome + " for " + name}),
	)
}

// fetch returns the emulator's own image of that name, or else a stock one.
func (s *setup) fetch(name, platform string) (imageRecord, error) {
	image, own := s.images[name]
	if !own {
		return registryImage(name, cmp.Or(platform, hostPlatform), stockProgram, container.Config{Cmd: []string{"sh"}, Env: []string{defaultPath}}), nil
	} else if platform != "" && !spec.SamePlatform(image.Platform, platform) {
		return image, refusal.NotFound("no matching manifest for %s in the manifest list entries: no match for platform in manifest: not found", platform)
	}
	return image, nil
}

// store adds an image, or adds its names to it, and takes them from any other.
func store(tx *service.Tx, image imageRecord) {
	names := slices.Concat(image.Tags, image.Digests)
	for _, name := range names {
		if other, ok := imagesByName.Get(tx, name); ok && other.ID != image.ID {
			images.Put(tx, other.ID, other.without(name))
		}
	}
	if old, ok := images.Get(tx, image.ID); ok {
		image.Tags, image.Digests = unique(slices.Concat(old.Tags, image.Tags)), unique(slices.Concat(old.Digests, image.Digests))
	}
	image.Tagged = tx.Now()
	images.Put(tx, image.ID, image)
}

// without drops a name, and with a repository's last tag its digests.
func (i imageRecord) without(name string) imageRecord {
	sameRepository := func(other string) bool { return repositoryOf(other) == repositoryOf(name) }
	byDigest := strings.Contains(name, "@")
	i.Tags = slices.DeleteFunc(slices.Clone(i.Tags), func(tag string) bool { return tag == name || byDigest && sameRepository(tag) })
	if !slices.ContainsFunc(i.Tags, sameRepository) {
		i.Digests = slices.DeleteFunc(slices.Clone(i.Digests), sameRepository)
	}
	return i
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
	return acknowledge(call, http.StatusCreated, func(tx *service.Tx) error {
		image, err := findImage(tx, call.Param("name"))
		if err != nil {
			return refusal.NotFound("%v", err)
		}
		image.Tags = []string{canonical(named)}
		store(tx, image)
		image.emit(tx, events.ActionTag, image.ID, image.Tags[0])
		call.Annotate("imageId", image.ID)
		return nil
	})
}
