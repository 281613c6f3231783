package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// Reporter shows slow work to the user: it may call status at any time until
// stop is called.
type Reporter func(status func() string) (stop func())

// EnsureImage returns an image, which it pulls if the engine lacks it or has it
// for another platform. Processes take turns, so that only the first pulls.
//
// A nil platform stands for the default of [Platform]. If there is none, and the
// image was not made for the engine's architecture, it is pulled for another
// one, which the engine may be able to emulate.
//
// An image from a mirror is tagged as ref. No engine can tag an image with a digest, so
// for such a ref the image is then known only by its ID.
func (e *Engine) EnsureImage(ctx context.Context, ref string, platform *ocispec.Platform, report Reporter) (image.InspectResponse, error) {
	if cluster := e.Cluster(); cluster != nil { // whose nodes pull for themselves
		defer report(func() string { return "inspecting " + ref + ": " + cluster.WaitingForImage(ctx, ref) })()
		return cluster.DescribeImage(ctx, ref)
	}
	sources, err := sourcesOf(ref)
	if err == nil && platform == nil {
		platform, err = Platform("")
	}
	if err != nil {
		return image.InspectResponse{}, err
	}
	found, err := e.findImage(ctx, ref, sources, platform)
	if !errdefs.IsNotFound(err) {
		return found, err
	}
	var progress pullProgress
	defer report(func() string { return fmt.Sprintf("pulling %s: %s", ref, &progress) })()
	unlock, err := state.Lock(ctx, "the pull of "+ref+" on "+e.endpoint.Host)
	if err != nil {
		return found, err
	}
	defer unlock()
	if found, err = e.findImage(ctx, ref, sources, platform); !errdefs.IsNotFound(err) {
		return found, err
	}
	source, err := e.pullFirst(ctx, sources, platform, &progress)
	if err == nil && source != ref && !hasDigest(ref) {
		_, err = e.api.ImageTag(ctx, client.ImageTagOptions{Source: source, Target: ref})
	}
	if err != nil {
		return found, fmt.Errorf("pulling image %s: %w", ref, err)
	}
	return e.inspectImage(ctx, source, nil)
}

func (e *Engine) findImage(ctx context.Context, ref string, sources []string, platform *ocispec.Platform) (image.InspectResponse, error) {
	found, err := e.inspectImage(ctx, ref, platform)
	for _, source := range sources {
		if errdefs.IsNotFound(err) && source != ref && hasDigest(ref) {
			found, err = e.inspectImage(ctx, source, platform)
		}
	}
	return found, err
}

// inspectImage returns a "not found" error unless the engine has the image for platform.
// It describes the image of that name and not one platform's variant, so a container can
// be created from its ID.
func (e *Engine) inspectImage(ctx context.Context, ref string, platform *ocispec.Platform) (image.InspectResponse, error) {
	found, err := e.api.ImageInspect(ctx, ref)
	if err != nil || platform == nil || isFor(found, platform) {
		return found.InspectResponse, err
	}
	// The containerd image store may have that platform too, under the same
	// name. Before API 1.49 it cannot be asked, and the pull is repeated.
	if other, err := e.api.ImageInspect(ctx, ref, client.ImageInspectWithPlatform(platform)); err != nil || !isFor(other, platform) {
		return image.InspectResponse{}, errdefs.ErrNotFound
	}
	return found.InspectResponse, nil
}

func isFor(found client.ImageInspectResult, platform *ocispec.Platform) bool {
	return strings.EqualFold(found.Os, platform.OS) && found.Architecture == architectureOf(platform.Architecture)
}
