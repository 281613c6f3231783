package emulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/jsonstream"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const (
	unpullable = "mockingbird/unpullable"
	// buildKitImage is what buildx runs on an engine with no BuildKit of its own,
	// whatever the engine's ping says.
	buildKitImage = "moby/buildkit"
)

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
	name, repository := canonicalName(named), reference.FamiliarName(named)
	switch repository {
	case "scratch":
		return refusal.Forbidden("'scratch' is a reserved name")
	case buildKitImage:
		return refusal.NotModelled("building images, which is what %s is pulled for,", repository)
	case unpullable:
		return refusal.NotFound("pull access denied for %s, repository does not exist or may require 'docker login'", repository)
	}
	var image imageRecord
	outcome := "Image is up to date"
	if err := mutate(call, func(tx *service.Tx) error {
		var present bool
		if image, present = imagesByName.Get(tx, name); !present || platform != "" && !spec.SamePlatform(image.Platform, platform) {
			if image, err = liveStateOf(tx).shared.pullableImage(name, platform); err != nil {
				return err
			}
			outcome = "Downloaded newer image"
			storeImage(tx, image)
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
	for _, message := range []jsonstream.Message{
		{Status: "Pulling from " + reference.Path(named), ID: name[len(repository)+1:]},
		{Status: "Digest: " + cmp.Or(digest, image.ID)},
		{Status: "Status: " + outcome + " for " + name},
	} {
		if err := json.NewEncoder(call).Encode(message); err != nil {
			return err
		}
		call.Flush() // docker-py takes each chunk of the reply for one message
	}
	return nil
}

// pullableImage returns the emulator's own image of that name, or else a stock one.
func (s *sharedConfig) pullableImage(name, platform string) (imageRecord, error) {
	image, own := s.images[name]
	if !own {
		return registryImage(name, cmp.Or(platform, hostPlatform), stockProgram, container.Config{Cmd: []string{"sh"}, Env: []string{defaultPath}}), nil
	} else if platform != "" && !spec.SamePlatform(image.Platform, platform) {
		return image, refusal.NotFound("no matching manifest for %s in the manifest list entries: no match for platform in manifest: not found", platform)
	}
	return image, nil
}
