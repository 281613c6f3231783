//go:build engine

package engine_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// This runs on whichever engine is selected, so that Podman and Desktop are covered too.
func TestAContainerReachesTheTestsServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer server.Close()
	e := docker.Default(t)
	got := spytest.Run(t, func(t testing.TB) {
		addr := e.Expose(t, server.Listener.Addr().String())
		for _, networks := range [][]docker.Link{nil, {{Network: e.Network(t).Name}}} {
			if page := e.Run(t, docker.Options{Image: "busybox:latest", Networks: networks, Command: []string{"wget", "-qO-", "http://" + addr}}); page != "hello" {
				t.Errorf("the container read %q", page)
			}
		}
	})
	// By default sshd has no way for it, and the failure must name the setting.
	overSSH := engine.Of(e).Endpoint().Scheme() == "ssh"
	if got.Failed && (!overSSH || !strings.Contains(got.Log, "GatewayPorts clientspecified")) {
		t.Error(got.Log)
	}
}
