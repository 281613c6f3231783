package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/state"
)

// Reporter shows slow work to the user: it may call status at any time until
// stop is called.
type Reporter func(status func() string) (stop func())

// transientPull matches the failures that another attempt may mend. The engine
// gives most registry errors one status, so only their text tells them apart.
var transientPull = regexp.MustCompile(`(?i)unexpected EOF|: EOF|connection reset|timeout|timed out|toomanyrequests|\b(429|50[0234]) [A-Z]`)

// EnsureImage returns an image, which it pulls if the engine lacks it or has it
// for another platform. Processes take turns, so that only the first pulls.
func (e *Engine) EnsureImage(ctx context.Context, ref string, platform *ocispec.Platform, report Reporter) (image.InspectResponse, error) {
	found, err := e.inspectImage(ctx, ref, platform)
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
	if found, err = e.inspectImage(ctx, ref, platform); !errdefs.IsNotFound(err) {
		return found, err
	}
	err = async.Timebox(ctx, func(ctx context.Context) error {
		err := e.pull(ctx, ref, platform, &progress)
		if err != nil && !transientPull.MatchString(err.Error()) {
			return async.Permanent(err)
		}
		return err
	}, async.Options{Timeout: -1, Attempts: 3, Backoff: 4})
	if err != nil {
		return found, fmt.Errorf("pulling image %s: %w", ref, err)
	}
	return e.inspectImage(ctx, ref, nil)
}

func (e *Engine) inspectImage(ctx context.Context, ref string, platform *ocispec.Platform) (image.InspectResponse, error) {
	found, err := e.api.ImageInspect(ctx, ref)
	if err == nil && platform != nil && (found.Os != platform.OS || found.Architecture != platform.Architecture) {
		err = errdefs.ErrNotFound
	}
	return found.InspectResponse, err
}

func (e *Engine) pull(ctx context.Context, ref string, platform *ocispec.Platform, progress *pullProgress) error {
	var o client.ImagePullOptions
	if platform != nil {
		o.Platforms = []ocispec.Platform{*platform}
	}
	progress.started.Store(true)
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
