package leasetest

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// BuildImage builds a Dockerfile, with further files by name, and makes it the
// server's image. A second call puts another image behind the same tag.
func (s *Server) BuildImage(t testing.TB, dockerfile string, files map[string]string) {
	t.Helper()
	folder := fstest.MapFS{"Dockerfile": {Data: []byte(dockerfile)}}
	for name, content := range files {
		folder[name] = &fstest.MapFile{Data: []byte(content), Mode: 0o755}
	}
	built := docker.Default(t).Build(t, docker.BuildOptions{Context: folder})
	// A shared server refuses an image that is named as a run's, so it gets a second name.
	if !strings.HasPrefix(s.Image, derivedImage) {
		s.Image = derivedImage + strings.ToLower(rand.Text())
	}
	e := Engine(t)
	_, err := e.API().ImageTag(t.Context(), client.ImageTagOptions{Source: built.Name, Target: s.Image})
	expect.NoError(t, err)
	t.Cleanup(func() {
		s.remove(t) // no image can be removed while a container runs on it
		expect.NoError(t, e.RemoveImage(context.Background(), s.Image))
	})
}

const derivedImage = "derived-for-a-test:"
