//go:build !engine

package tcbridge_test

import (
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
)

// provide lets a child process use its parent's emulator.
func provide(t testing.TB) {
	if os.Getenv("MARK") == "" {
		t.Setenv("DOCKER_HOST", emulator.Start(t, emulator.Options{}).Host)
		t.Setenv("DOCKER_CONFIG", t.TempDir())
		t.Setenv("HOME", t.TempDir()) // with no .testcontainers.properties to name another engine
	}
}
