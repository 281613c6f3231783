package container

import (
	"context"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Volume implements docker.Volume.
type Volume struct {
	Name  string
	owned *ownership
}

// NewVolume creates an empty volume.
func NewVolume(ctx context.Context, owner fixture.Owner, e *engine.Engine) (*Volume, error) {
	return acquire(ctx, owner, e, "volume", func(a *acquisition) (*Volume, error) {
		if err := e.RefuseOnKubernetes("Engine.Volume"); err != nil {
			return nil, err
		}
		name := a.run.NewName()
		_, err := a.create(ctx, run.Volume, name, func() (string, error) {
			_, err := a.engine.API().VolumeCreate(ctx, client.VolumeCreateOptions{Name: name, Labels: a.run.Labels()})
			return name, err
		})
		return &Volume{Name: name, owned: a.owned}, err
	})
}

// Cleanup implements docker.Volume.Cleanup.
func (v *Volume) Cleanup(ctx context.Context) error { return v.owned.remove(ctx) }
