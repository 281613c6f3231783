package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// labelledCopy copies the image base, adds the labels, and tags the copy as name.
//
// Cleanup finds a build's layers by their labels. The classic builder runs a base's ONBUILD
// instructions before our LABEL line, so their layers must inherit the labels from the base.
func (a *acquisition) labelledCopy(ctx context.Context, base image.InspectResponse, name string, labels map[string]string) (err error) {
	// An image's configuration converts to a container's through JSON. Entrypoint must not be
	// nil, or the commit would take the placeholder from the container below.
	config := container.Config{Entrypoint: []string{}}
	encoded, err := json.Marshal(base.Config)
	if err == nil {
		err = json.Unmarshal(encoded, &config)
	}
	if err != nil {
		return fmt.Errorf("reading the image's configuration: %w", err)
	}
	config.Labels = maps.Clone(labels) // the engine adds the base's

	helper := &acquisition{engine: a.engine, run: a.run, test: a.test}
	defer func() { err = errors.Join(err, helper.owned.remove(ctx)) }()
	containerName := a.run.NewName()
	id, err := helper.create(ctx, run.Container, containerName, func() (string, error) {
		created, err := a.engine.API().ContainerCreate(ctx, client.ContainerCreateOptions{
			Name: containerName, Platform: &ocispec.Platform{OS: base.Os, Architecture: base.Architecture, Variant: base.Variant},
			Config:     &container.Config{Image: base.ID, Entrypoint: []string{"never-started"}, Labels: a.run.Labels()},
			HostConfig: &container.HostConfig{NetworkMode: "none"},
		})
		return created.ID, err
	})
	if err != nil {
		return err
	}
	_, err = a.engine.API().ContainerCommit(ctx, id, client.ContainerCommitOptions{Reference: name, Config: &config})
	return err
}
