package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
)

func platform(image string) string {
	if strings.Contains(image, "mssql/server") {
		return "linux/amd64"
	}
	return ""
}

// armDefaults caches the default image of each ARM engine, by the engine's
// host.
var armDefaults sync.Map

// pickImage refuses an engine that is too small, and finds out whether an ARM
// engine can run the full image.
func pickImage(ctx context.Context, owner fixture.Owner, e *engine.Engine, given string) (string, error) {
	// A higher container limit would not help: the server sees only the memory
	// that the engine has.
	if total := e.Info().MemTotal; total > 0 && total < requiredMemory {
		return "", fmt.Errorf("SQL Server needs 2 GiB of memory, and the engine has %d MiB: give the engine, or its virtual machine, more", total>>20)
	}
	if given != "" {
		return given, nil
	}
	if e.Architecture() != "arm64" {
		return FullImage, nil
	}
	if image, tried := armDefaults.Load(e.Endpoint().Host); tried {
		return image.(string), nil
	}
	runs, err := serverRuns(ctx, owner, e, FullImage)
	if err != nil {
		return "", fmt.Errorf("trying whether the engine can run SQL Server for linux/amd64 (set Options.Image to skip this): %w", err)
	}
	image := FullImage
	if !runs {
		image = EdgeImage
	}
	armDefaults.Store(e.Endpoint().Host, image)
	return image, nil
}

// engineStarted is among the first lines of SQL Server's log. Under QEMU, the
// image's other programs run, but sqlservr exits or crashes before this line.
const engineStarted = "Server process ID is"

// serverRuns starts the image's server, and reports whether it gets as far as engineStarted.
func serverRuns(ctx context.Context, owner fixture.Owner, e *engine.Engine, image string) (bool, error) {
	trial, err := container.Start(ctx, owner, e, container.Options{
		Image: image, Platform: platform(image), Memory: container.Unlimited, CPUs: container.Unlimited,
		Env: map[string]string{"ACCEPT_EULA": "Y", passwordVariable: sqldb.NewPassword()},
	})
	if err != nil {
		return false, err
	}
	runs := false
	err = async.Timebox(ctx, func(ctx context.Context) error {
		found, err := trial.Inspect(ctx)
		if err != nil {
			return async.Permanent(err)
		}
		log, err := trial.Logs(ctx)
		if runs = strings.Contains(log, engineStarted); err != nil || runs || !found.State.Running {
			return async.Permanent(err)
		}
		return errors.New("the server has neither started nor exited")
	}, ready.Poll(bootTimeout))
	return runs, errors.Join(err, trial.Cleanup(ctx))
}
