package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/async"
)

// transientPull matches the failures that a retry may fix. The engine gives most registry
// errors the same status, so only their text tells them apart.
var transientPull = regexp.MustCompile(`(?i)unexpected EOF|: EOF|connection reset|timeout|timed out|toomanyrequests|\b(429|50[0234]) [A-Z]`)

// missingPlatform matches how Docker's two image stores, and Podman, refuse to
// pull an image that was not made for the platform.
var missingPlatform = regexp.MustCompile(`no matching manifest for|no match for platform|no image found in (manifest list|image index)`)

// pullFirst tries to pull each of sources in turn, and returns the first that succeeds.
func (e *Engine) pullFirst(ctx context.Context, sources []string, platform *ocispec.Platform, progress *pullProgress) (string, error) {
	progress.started.Store(true)
	// A broken credential helper must not keep a public image from being pulled.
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
