//go:build unix && !engine

package run_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

const (
	subjectTags = ""
	realEngine  = false
)

func provide(t testing.TB) *engine.Engine {
	return engine.Of(docker.At(t, emulator.Start(t, emulator.Options{}).Host))
}

func engineEnv() []string { return []string{"DOCKER_HOST=" + eng.Endpoint().Host} }

func hasDatabase(t *testing.T, _, name string) bool {
	t.Fatalf("the subject reported the database %s, which the emulator cannot run", name)
	return false
}
