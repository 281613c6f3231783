package container

import (
	"context"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Network implements docker.Network.
type Network struct {
	Name  string
	owned *ownership
}

// NewNetwork creates a bridge network.
func NewNetwork(ctx context.Context, owner fixture.Owner, e *engine.Engine) (*Network, error) {
	return acquire(ctx, owner, e, "network", func(a *acquisition) (*Network, error) {
		name := a.run.NewName()
		_, err := a.create(ctx, run.Network, name, func() (string, error) {
			created, err := a.engine.API().NetworkCreate(ctx, name, client.NetworkCreateOptions{Labels: a.run.Labels()})
			return created.ID, err
		})
		return &Network{Name: name, owned: a.owned}, err
	})
}

// Cleanup implements docker.Network.Cleanup.
func (n *Network) Cleanup(ctx context.Context) error { return n.owned.remove(ctx) }
