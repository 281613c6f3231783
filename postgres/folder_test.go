//go:build engine

package postgres_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/datafolder"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

func buildOnDefault(t *testing.T, step string) *docker.Image {
	return docker.Default(t).Build(t, docker.BuildOptions{Context: fstest.MapFS{
		"Dockerfile": {Data: []byte("FROM " + postgres.DefaultImage + "\n" + step)},
		"init.sh":    {Data: []byte(`psql -U "$POSTGRES_USER" -d "$POSTGRES_DB" -c "CREATE TABLE seen AS SELECT '$POSTGRES_PASSWORD' AS password"`)},
	}})
}

func hasFolder(t *testing.T, image string) bool {
	folders, err := datafolder.List(t.Context(), engine.Of(docker.Default(t)))
	expect.NoError(t, err)
	return slices.ContainsFunc(folders, func(f *datafolder.Folder) bool { return f.Image == image })
}

func TestAnImageWithInitScriptsGetsNoCachedFolder(t *testing.T) {
	t.Parallel()
	image := buildOnDefault(t, "COPY init.sh /docker-entrypoint-initdb.d/")
	h := postgres.Start(t, postgres.Options{Image: image.Name})
	want(t, h, "SELECT password FROM seen", h.Password)
	if hasFolder(t, image.Name) {
		t.Error("a folder was filled that the image never uses")
	}
}

func TestACachedFolderDoesNotOutliveItsImage(t *testing.T) {
	t.Parallel()
	e := engine.Of(docker.Default(t))
	image := buildOnDefault(t, "")
	h := postgres.Start(t, postgres.Options{Image: image.Name})
	if !hasFolder(t, image.Name) {
		t.Error("a built image has no cached folder")
	}
	expect.NoError(t, h.Cleanup(t.Context()))
	expect.NoError(t, image.Cleanup(t.Context()))
	volumes, err := e.API().VolumeList(t.Context(), client.VolumeListOptions{Filters: client.Filters{}.Add("label", label.Build+"="+image.Name)})
	if err != nil || len(volumes.Items) > 0 || hasFolder(t, image.Name) {
		t.Errorf("the image's folder is left: %v (%v)", volumes.Items, err)
	}
}

// Eviction goes by this, whenever no other test is starting a server.
func TestTheFolderOfARemovedImageIsAnOrphan(t *testing.T) {
	t.Parallel()
	e := engine.Of(docker.Default(t))
	present, err := e.EnsureImage(t.Context(), postgres.DefaultImage, nil, func(func() string) func() { return func() {} })
	expect.NoError(t, err)
	// An earlier release's folder does not name its image's id.
	for id, want := range map[string]bool{present.ID: false, "": false, "sha256:" + strings.Repeat("0", 64): true} {
		folder, err := datafolder.Begin(t.Context(), e, rand.Text(), datafolder.Image{ID: id}, "secret")
		expect.NoError(t, err)
		if got := folder.Orphaned(t.Context()); got != want {
			t.Errorf("the folder of the image %q is an orphan: got %v, want %v", id, got, want)
		}
		expect.NoError(t, folder.Remove(t.Context()))
	}
}
