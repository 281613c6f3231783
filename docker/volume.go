package docker

import (
	"context"
	"testing"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// Volume is a named volume, for a [Mount].
type Volume struct {
	Name  string
	inner *core.Volume
}

// Volume creates an empty volume.
func (e *Engine) Volume(t testing.TB) *Volume {
	t.Helper()
	inner := acquireOn(t, e, core.NewVolume)
	return &Volume{Name: inner.Name, inner: inner}
}

// Cleanup removes the volume early. It fails while a container has it mounted,
// and may be repeated.
func (v *Volume) Cleanup(ctx context.Context) error {
	return v.inner.Cleanup(ctx)
}
