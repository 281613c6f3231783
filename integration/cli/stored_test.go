package cli_test

import (
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/db/datafolder"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// The names and labels are spelled out as commit 301844a wrote them.
func TestACachedFolderOfFormatOneIsFoundAndPruned(t *testing.T) {
	t.Setenv("DOCKER_HOST", emulator.Start(t, emulator.Options{}).Host)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	e := engine.Of(docker.Default(t))
	const (
		prefix  = "dev.zukhruf.testing."
		key     = "7944bd3ff44ff0f64c94e57fe2f7a180"
		pointer = "zukhruf-testing-data-v1-" + key
		data    = pointer + "-bd250bf9fa86d75e"
	)
	for name, labels := range map[string]map[string]string{
		data:    {prefix + "folder.v1.image": "postgres:15", prefix + "folder.v1.password": "secret", prefix + "maker": "a5ee39b5f8f0dba1"},
		pointer: {prefix + "folder.v1.data": data},
	} {
		labels[prefix+"folder.v1.key"], labels[prefix+"format"], labels[prefix+"shared"] = key, "1", "1"
		_, err := e.API().VolumeCreate(t.Context(), client.VolumeCreateOptions{Name: name, Labels: labels})
		expect.NoError(t, err)
	}
	if folder, err := datafolder.Find(t.Context(), e, key); folder == nil || folder.Volume != data || folder.Password != "secret" || folder.Orphaned(t.Context()) {
		t.Errorf("found %+v (%v)", folder, err)
	}
	command(t, "ps", 0, data, "postgres:15")
	command(t, "prune -caches", 0, "removed cached data folder "+data)
	if left, err := e.API().VolumeList(t.Context(), client.VolumeListOptions{}); err != nil || len(left.Items) > 0 {
		t.Errorf("prune left %v (%v)", left.Items, err)
	}
}
