package sqlserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

func platform(image string) string {
	if strings.Contains(image, "mssql/server") {
		return "linux/amd64"
	}
	return ""
}

// armDefaults holds the default image of each ARM engine that has been tried, by its host.
var armDefaults sync.Map

// pickImage refuses an engine that is too small, and finds out whether an ARM
// engine can run the full image.
func pickImage(t testing.TB, e *docker.Engine, given string) (string, error) {
	t.Helper()
	inner := (*engine.Engine)(e)
	// Under a container limit that is higher, the server still sees only what the engine has.
	if total := inner.Info().MemTotal; total > 0 && total < leastMemory {
		return "", fmt.Errorf("SQL Server needs 2 GiB of memory, and the engine has %d MiB: give the engine, or its virtual machine, more", total>>20)
	}
	if given != "" {
		return given, nil
	}
	if !slices.Contains([]string{"aarch64", "arm64"}, inner.Info().Architecture) {
		return FullImage, nil
	}
	if image, tried := armDefaults.Load(inner.Endpoint().Host); tried {
		return image.(string), nil
	}
	runs, err := serverRuns(t, e, FullImage)
	if err != nil {
		return "", fmt.Errorf("trying whether the engine can run SQL Server for linux/amd64 (set Options.Image to skip this): %w", err)
	}
	image := FullImage
	if !runs {
		image = EdgeImage
	}
	armDefaults.Store(inner.Endpoint().Host, image)
	return image, nil
}

// engineStarted is among the first lines of the database engine's own log. Under
// QEMU, which runs the image's other programs, sqlservr exits or crashes before it.
const engineStarted = "Server process ID is"

// serverRuns starts the image's server, and reports whether it gets as far as engineStarted.
func serverRuns(t testing.TB, e *docker.Engine, image string) (bool, error) {
	t.Helper()
	trial := e.Start(t, docker.Options{
		Image: image, Platform: platform(image), Memory: docker.Unlimited, CPUs: docker.Unlimited,
		Env: map[string]string{"ACCEPT_EULA": "Y", passwordVariable: "Zk1" + rand.Text()},
	})
	ctx, cancel := acquire.Context(t)
	defer cancel()
	runs := false
	err := async.Timebox(ctx, func(ctx context.Context) error {
		found, err := trial.Inspect(ctx)
		if err != nil {
			return async.Permanent(err)
		}
		log, err := trial.Logs(ctx)
		if runs = strings.Contains(log, engineStarted); err != nil || runs || !found.State.Running {
			return async.Permanent(err)
		}
		return errors.New("the server has neither started nor exited")
	}, engine.Poll(bootTimeout))
	return runs, errors.Join(err, trial.Cleanup(ctx))
}
