package docker

import (
	"context"
	"testing"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// Network is a bridge network, for a [Link].
type Network struct {
	Name  string
	inner *core.Network
}

// Network creates a network on which containers reach each other by name and
// alias. An engine's default address pools hold about 30 networks at a time.
func (e *Engine) Network(t testing.TB) *Network {
	t.Helper()
	inner := acquireOn(t, e, core.NewNetwork)
	return &Network{Name: inner.Name, inner: inner}
}

// Cleanup removes the network early; containers that are on it leave it. It may
// be repeated.
func (n *Network) Cleanup(ctx context.Context) error {
	return n.inner.Cleanup(ctx)
}
