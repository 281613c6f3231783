//go:build engine || supervised

// Package quickstart shows container fixtures that need nothing but Go:
//
//	go run ./cmd/zukhruf-docker-tests -emulate ./examples/quickstart
//
// Without -emulate, the same tests run real containers on your engine.
package quickstart

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
)

func TestRunACommand(t *testing.T) {
	t.Parallel()
	got := docker.Default(t).Run(t, docker.Options{Image: "busybox", Command: []string{"echo", "hello"}})
	if got != "hello" {
		t.Errorf("got %q, want hello", got)
	}
}

func TestWorkInsideAContainer(t *testing.T) {
	t.Parallel()
	box := docker.Default(t).Start(t, docker.Options{
		Image:   "busybox",
		Command: []string{"sleep", "3600"},
		Files:   []docker.File{{Target: "/etc/motd", Content: []byte("welcome")}},
	})
	result, err := box.Exec(t.Context(), "cat", "/etc/motd")
	if err != nil || result.Stdout != "welcome" {
		t.Errorf("got %q, %v", result.Stdout, err)
	}
	// There is nothing to stop or remove, even if this process is killed now.
}
