package docker

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// Expose returns the host:port at which containers reach the TCP server that listens at
// addr, which may be on this process's loopback. The address works only until the test
// ends, so do not give it to a shared server.
//
// It fails the test where the engine's containers have no route to this
// process. An ssh:// engine needs "GatewayPorts clientspecified" in its sshd.
func (e *Engine) Expose(t testing.TB, addr string) string {
	t.Helper()
	acquire.OutsideBubble(t)
	ctx, cancel := acquire.Context(t)
	defer cancel()
	exposure, err := e.inner().Expose(ctx, addr)
	if err != nil {
		t.Fatalf("exposing %s to containers: %v", addr, e.inner().Explain(ctx, err))
	}
	acquire.Cleanup(t, "the containers' way to "+addr, exposure.Close)
	return exposure.Addr
}
