package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
)

const rootlessOption = "name=rootless"

// Podman reports whether the engine is Podman.
func (e *Engine) Podman() bool { return e.podman.Load() }

// Rootless reports whether the engine runs as an ordinary user.
func (e *Engine) Rootless() bool { return slices.Contains(e.info.SecurityOptions, rootlessOption) }

// podmanHostName returns the name by which Podman's containers reach its host, or "" for
// another engine.
func (e *Engine) podmanHostName() string {
	if e.Podman() {
		return "host.containers.internal"
	}
	return ""
}

// completePodmansInfo changes Podman's description to match what rootless Docker would
// report. Podman 4 says that it is rootless only in a field that the client drops.
func (e *Engine) completePodmansInfo(ctx context.Context) error {
	if !e.Rootless() {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://docker/info", nil)
		if err != nil {
			return err
		}
		dial := func(context.Context, string, string) (net.Conn, error) { return e.api.Dialer()(ctx) }
		reply, err := (&http.Transport{DisableKeepAlives: true, DialContext: dial}).RoundTrip(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		var info struct{ Rootless bool }
		if err := json.NewDecoder(reply.Body).Decode(&info); err != nil {
			return fmt.Errorf("reading Podman's description of itself: %w", err)
		}
		if info.Rootless {
			e.info.SecurityOptions = append(e.info.SecurityOptions, rootlessOption)
		}
	}
	if e.Rootless() && e.info.CgroupVersion == "1" {
		e.info.CgroupDriver = "none" // it claims limits, and ignores them
	}
	return nil
}
