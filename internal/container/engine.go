// Package container makes containers, volumes, networks, directories and images on an
// engine. Each belongs to the process's run, and ends with its [fixture.Owner]. Package
// docker wraps this package for tests, and documents its behaviour.
package container

import (
	"context"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// recoveryTimeout is the longest that an earlier run's leftovers may hold up a test.
const recoveryTimeout = 30 * time.Second

// OpenEngine returns the engine at host, which is a DOCKER_HOST value, or for ""
// the one that the Docker CLI would select. It first reaps what dead runs left there.
func OpenEngine(ctx context.Context, owner fixture.Owner, host string) (*engine.Engine, error) {
	var endpoint engine.Endpoint
	var err error
	if host == "" {
		endpoint, _, err = engine.Select()
	} else {
		endpoint, err = engine.FromHost(host)
	}
	if err != nil {
		return nil, engine.Required(err)
	}
	return openEndpoint(ctx, owner, endpoint)
}

// EngineForServers is [OpenEngine] for the default engine of a server that can also run
// as a local process.
func EngineForServers(ctx context.Context, owner fixture.Owner) (*engine.Engine, error) {
	endpoint, _, err := engine.SelectForServers()
	if err != nil {
		return nil, err
	}
	return openEndpoint(ctx, owner, endpoint)
}

func openEndpoint(ctx context.Context, owner fixture.Owner, endpoint engine.Endpoint) (*engine.Engine, error) {
	// Start the run and its watchdog while the engine is being dialled.
	var r *run.Run
	begun := make(chan error)
	go func() {
		var err error
		r, err = run.Current()
		begun <- err
	}()
	e, err := engine.Open(ctx, endpoint)
	if runErr := <-begun; err == nil {
		err = runErr
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	if err := r.Recover(ctx, e); err != nil {
		owner.Log("warning: " + err.Error())
	}
	return e, nil
}
