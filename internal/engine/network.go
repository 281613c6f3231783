package engine

import (
	"context"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// sharedNetworkName names the permanent network of database servers.
const sharedNetworkName = "zukhruf-testing"

// SharedNetwork returns the name of the permanent network, which it makes if
// the engine lacks it. The local engine has none.
func (e *Engine) SharedNetwork(ctx context.Context) (string, error) {
	if e.Local() {
		return "", nil
	}
	err := e.checkSharedNetwork(ctx)
	if errdefs.IsNotFound(err) {
		err = e.createSharedNetwork(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("network %s: %w", sharedNetworkName, err)
	}
	return sharedNetworkName, nil
}

func (e *Engine) checkSharedNetwork(ctx context.Context) error {
	found, err := e.api.NetworkInspect(ctx, sharedNetworkName, client.NetworkInspectOptions{})
	if err == nil && found.Network.Labels[label.Shared] != "1" {
		return fmt.Errorf("it lacks the label %s=1, so it is somebody else's; it was left alone", label.Shared)
	}
	return err
}

func (e *Engine) createSharedNetwork(ctx context.Context) error {
	// Before API 1.44, racing creates can give two networks one name.
	unlock, err := state.Lock(ctx, "the network "+sharedNetworkName)
	if err != nil {
		return err
	}
	defer unlock()
	if err := e.checkSharedNetwork(ctx); !errdefs.IsNotFound(err) {
		return err
	}
	created, err := e.api.NetworkCreate(ctx, sharedNetworkName, client.NetworkCreateOptions{Labels: label.OfShared()})
	checkErr := e.checkSharedNetwork(ctx)
	switch {
	case err != nil && checkErr != nil:
		return err
	case err == nil && errdefs.IsInvalidArgument(checkErr):
		// The name is ambiguous, because another user's create raced ours. Remove ours.
		if err := e.RemoveNetwork(ctx, created.ID); err != nil {
			return err
		}
		if err := e.checkSharedNetwork(ctx); !errdefs.IsNotFound(err) {
			return err
		}
		// The other user removed theirs too.
		_, err = e.api.NetworkCreate(ctx, sharedNetworkName, client.NetworkCreateOptions{Labels: label.OfShared()})
		return err
	}
	return checkErr
}
