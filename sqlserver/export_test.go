//go:build engine

package sqlserver

import (
	"context"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// ServerRuns is the trial of an ARM engine, which the external tests run on stand-ins.
func ServerRuns(t testing.TB, e *docker.Engine, image string) (runs bool, err error) {
	err = fixture.Use(t.Name(), func(owner fixture.Owner) (err error) {
		runs, err = serverRuns(context.Background(), owner, engine.Of(e), image)
		return err
	})
	return runs, err
}
