package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// Reporter shows slow work to the user: it may call status at any time until
// stop is called.
type Reporter func(status func() string) (stop func())

// transientPull matches the failures that another attempt may mend. The engine
// gives most registry errors one status, so only their text tells them apart.
var transientPull = regexp.MustCompile(`(?i)unexpected EOF|: EOF|connection reset|timeout|timed out|toomanyrequests|\b(429|50[0234]) [A-Z]`)

// missingPlatform matches how Docker's two image stores, and Podman, refuse to
// pull an image that was not made for the platform.
var missingPlatform = regexp.MustCompile(`no matching manifest for|no match for platform|no image found in (manifest list|image index)`)

// EnsureImage returns an image, which it pulls if the engine lacks it or has it
// for another platform. Processes take turns, so that only the first pulls.
//
// A nil platform stands for the default of [Platform]. If there is none, and the
// image was not made for the engine's architecture, it is pulled for another
// one, which the engine may be able to emulate.
//
// What comes from a mirror is given the name ref. No engine can do that for a
// ref with a digest, so such an image is then known only by its ID.
func (e *Engine) EnsureImage(ctx context.Context, ref string, platform *ocispec.Platform, report Reporter) (image.InspectResponse, error) {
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
	if err == nil && source != ref && !pinned(ref) {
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
		if errdefs.IsNotFound(err) && source != ref && pinned(ref) {
			found, err = e.inspectImage(ctx, source, platform)
		}
	}
	return found, err
}

// pullFirst returns the first of sources that their registry gives.
func (e *Engine) pullFirst(ctx context.Context, sources []string, platform *ocispec.Platform, progress *pullProgress) (string, error) {
	progress.started.Store(true)
	// A broken helper must not keep a public image from being pulled.
	login, loginErr := Credentials(ctx, sources[0])
	var o client.ImagePullOptions
	var err error
	if o.RegistryAuth, err = authconfig.Encode(login); err != nil {
		return "", err
	}
	if platform != nil {
		o.Platforms = []ocispec.Platform{*platform}
	}
	var errs []error
	for _, source := range sources {
		err := async.Timebox(ctx, func(ctx context.Context) error {
			err := e.pullAnyPlatform(ctx, source, o, progress)
			if err != nil && !transientPull.MatchString(err.Error()) {
				return async.Permanent(err)
			}
			return err
		}, async.Options{Timeout: -1, Attempts: 3, Backoff: 4})
		if err == nil {
			return source, nil
		}
		errs = append(errs, err)
	}
	if loginErr != nil {
		errs = append(errs, fmt.Errorf("it was asked for without credentials, because %w", loginErr))
	}
	return "", errors.Join(errs...)
}

// inspectImage gives "not found" unless the engine has the image for platform.
// The description is of the name as a whole, so its ID is good for a create.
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

// pullAnyPlatform tries the engine's own platform and then the foreign ones,
// unless o names a platform.
func (e *Engine) pullAnyPlatform(ctx context.Context, ref string, o client.ImagePullOptions, progress *pullProgress) error {
	lacksPlatform := func(err error) bool { return err != nil && missingPlatform.MatchString(err.Error()) }
	nativeErr := e.pull(ctx, ref, o, progress)
	if len(o.Platforms) > 0 || !lacksPlatform(nativeErr) {
		return nativeErr
	}
	for _, platform := range e.foreignPlatforms() {
		o.Platforms = []ocispec.Platform{platform}
		if err := e.pull(ctx, ref, o, progress); !lacksPlatform(err) {
			return err
		}
	}
	return nativeErr
}

func (e *Engine) pull(ctx context.Context, ref string, o client.ImagePullOptions, progress *pullProgress) error {
	progress.bytes.Store(0)
	progress.total.Store(0)
	stream, err := e.api.ImagePull(ctx, ref, o)
	if err != nil {
		return err
	}
	defer stream.Close()
	layers := map[string]jsonstream.Progress{}
	for message, err := range stream.JSONMessages(ctx) {
		switch {
		case err != nil:
			return err
		case message.Error != nil: // the status was 200 all the same
			return errors.New(message.Error.Message)
		case message.Status == "Downloading" && message.Progress != nil:
			progress.bytes.Add(message.Progress.Current - layers[message.ID].Current)
			progress.total.Add(message.Progress.Total - layers[message.ID].Total)
			layers[message.ID] = *message.Progress
		}
	}
	return nil
}

type pullProgress struct {
	started      atomic.Bool
	bytes, total atomic.Int64
}

func (p *pullProgress) String() string {
	switch {
	case !p.started.Load():
		return "waiting for another test that is pulling it"
	case p.total.Load() <= 0:
		return "asking the registry"
	}
	return units.HumanSize(float64(p.bytes.Load())) + " of " + units.HumanSize(float64(p.total.Load()))
}
