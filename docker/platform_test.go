package docker_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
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
		expect.Equal(t, "the architecture for "+c.variable, expect.Value(engine.Of(e).API().ImageInspect(t.Context(), "stock"))(t).Architecture, c.want)
	}
	t.Setenv(engine.PlatformVariable, "linux/")
	spytest.Fails(t, func(t testing.TB) { eng.Run(t, probing("say x")) }, `DOCKER_DEFAULT_PLATFORM "linux/" is not os/architecture`)
}

func TestAnARMEnginePullsAnImageThatIsOnlyForAMD64(t *testing.T) {
	t.Parallel()
	e, _ := quirky(t, "", "", func(_ int32, w http.ResponseWriter, r *http.Request, engine http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/info"):
			_, _ = io.WriteString(w, `{"Architecture":"aarch64"}`)
		case strings.HasSuffix(r.URL.Path, "/images/create") && r.URL.Query().Get("platform") != "linux/amd64":
			http.Error(w, "no matching manifest for linux/arm64/v8 in the manifest list entries", http.StatusNotFound)
		default:
			engine.ServeHTTP(w, r)
		}
	})
	expect.Equal(t, "the output", e.Run(t, docker.Options{Image: "stock", Command: []string{"echo", "ran"}}), "ran")
	// A platform that was asked for is never replaced.
	spytest.Fails(t, func(t testing.TB) { e.Run(t, docker.Options{Image: "other", Platform: "linux/arm64"}) }, "no matching manifest")
}
