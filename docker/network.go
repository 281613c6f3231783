package docker

import (
	"context"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// Network is a bridge network, for a [Link].
type Network struct {
	Name  string
	owned *ownership
}

// Network creates a network on which containers reach each other by name and
// alias. An engine's default address pools hold about 30 networks at a time.
func (e *Engine) Network(t testing.TB) *Network {
	t.Helper()
	return acquireFixture(t, e, "network", func(ctx context.Context, a *acquisition) (*Network, error) {
		name := a.run.NewName()
		_, err := a.create(ctx, run.Network, name, func() (string, error) {
			created, err := a.engine.API().NetworkCreate(ctx, name, client.NetworkCreateOptions{Labels: a.run.Labels()})
			return created.ID, err
		})
		return &Network{Name: name, owned: a.owned}, err
	})
}

// Cleanup removes the network early; containers that are on it leave it. It may
// be repeated.
func (n *Network) Cleanup(ctx context.Context) error { return n.owned.remove(ctx) }
