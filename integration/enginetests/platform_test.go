//go:build engine && testbed

package enginetests_test

import (
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// imageOnlyFor returns an image that the engine has yet to pull.
func imageOnlyFor(t *testing.T, architecture string) string {
	r := startRegistryFor(t, "app", architecture)
	logIn(t, r)
	return r.addr + "/app:list"
}

// usesOfAnImage are the ways by which an image comes to be pulled.
var usesOfAnImage = map[string]func(t testing.TB, image string){
	"a container": pullAndRun,
	"a build": func(t testing.TB, image string) {
		files := fstest.MapFS{"Dockerfile": {Data: []byte("FROM " + image + "\nRUN [\"/echo\"]\nCOPY Dockerfile /")}}
		pullAndRun(t, docker.At(t, localHost()).Build(t, docker.BuildOptions{Context: files}).Name)
	},
	// A database fixture inspects its image before it asks for a container.
	"a database": func(t testing.TB, image string) {
		silent := func(func() string) func() { return func() {} }
		found := expect.Value(engine.Of(docker.At(t, localHost())).EnsureImage(t.Context(), image, nil, silent))(t)
		if found.Config == nil || len(found.Config.Cmd) == 0 {
			t.Errorf("the image is described without its command: %+v", found)
		}
		pullAndRun(t, image)
	},
}

func TestAnImageThatLacksTheEnginesArchitectureIsPulledForTheOther(t *testing.T) {
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	for name, use := range usesOfAnImage {
		t.Run(name, func(t *testing.T) {
			image := imageOnlyFor(t, other)
			use(t, image)
			freshCLI(t) // now any pull would be refused
			use(t, image)
		})
	}
}

func TestTheDefaultPlatformIsHonoured(t *testing.T) {
	for name, use := range usesOfAnImage {
		t.Run(name, func(t *testing.T) {
			image := imageOnlyFor(t, "s390x")
			spytest.Fails(t, func(t testing.TB) { use(t, image) }, "no match", "manifest")
			t.Setenv(engine.PlatformVariable, "linux/s390x")
			use(t, image)
		})
	}
}
