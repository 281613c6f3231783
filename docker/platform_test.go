package docker_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/spytest"
)

func TestAContainersPlatformIsItsOptionOrElseTheVariable(t *testing.T) {
	for _, c := range []struct{ variable, option, want string }{
		{"", "", "amd64"},
		{"linux", "", "amd64"},
		{"linux/arm64", "", "arm64"},
		{"aarch64", "", "arm64"},
		{"linux/arm64", "linux/s390x", "s390x"},
	} {
		t.Setenv(engine.PlatformVariable, c.variable)
		e := docker.At(t, emulated(t).Host)
		e.Run(t, docker.Options{Image: "stock", Command: []string{"true"}, Platform: c.option})
		equal(t, "the architecture for "+c.variable, must((*engine.Engine)(e).API().ImageInspect(t.Context(), "stock"))(t).Architecture, c.want)
	}
	t.Setenv(engine.PlatformVariable, "linux/")
	spytest.Fails(t, func(t testing.TB) { eng.Run(t, probing("say x")) }, `DOCKER_DEFAULT_PLATFORM "linux/" is not os/architecture`)
}
