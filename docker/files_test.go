package docker_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestAVolumeCarriesFilesBetweenContainers(t *testing.T) {
	t.Parallel()
	volume := eng.Volume(t)
	mounting := func(script string, readOnly bool) docker.Options {
		o := probing(script)
		o.Mounts = []docker.Mount{{Source: volume.Name, Target: "/data", ReadOnly: readOnly}}
		return o
	}
	eng.Run(t, mounting("write /data/f kept", false))
	expect.Equal(t, "the file", eng.Run(t, mounting("read /data/f", true)), "kept")
	spytest.Fails(t, func(t testing.TB) { eng.Run(t, mounting("write /data/f lost", true)) }, "read-only file system")
	expect.NoError(t, volume.Cleanup(t.Context()))
	expect.NoError(t, volume.Cleanup(t.Context()))
	if _, err := api.VolumeInspect(t.Context(), volume.Name, client.VolumeInspectOptions{}); !errdefs.IsNotFound(err) {
		t.Errorf("the volume is left: %v", err)
	}
}

func TestFilesAreCopiedInBeforeTheStartAndOutAfterTheEnd(t *testing.T) {
	t.Parallel()
	tree := fstest.MapFS{
		"site/it's here.txt": {Data: []byte("page")},
		"site/bin/tool":      {Data: []byte("tool"), Mode: 0o700},
		"site/link":          {Data: []byte("bin/tool"), Mode: fs.ModeSymlink},
		"site-not":           {Data: []byte("left out")},
	}
	o := probing("read /etc/app/config + read /one + mode /etc/app/config + mode /srv/www/bin/tool + write /srv/www/made result")
	o.Files = []docker.File{
		{Target: "/etc/app/config", Content: []byte("config "), Mode: 0o600},
		{Target: "/srv/www", FS: tree, Source: "site"},
		{Target: "/one", FS: tree, Source: "site/it's here.txt"},
	}
	c := eng.Start(t, o)
	expect.Value(c.Wait(t.Context()))(t)
	expect.Equal(t, "the output", expect.Value(c.Logs(t.Context()))(t), "config page600\n755\n")
	expect.Equal(t, "the file behind a link", string(expect.Value(c.ReadFile(t.Context(), "/srv/www/link"))(t)), "tool")

	dir := filepath.Join(t.TempDir(), "out")
	expect.NoError(t, c.CopyFrom(t.Context(), "/srv/www", dir))
	expect.NoError(t, c.CopyFrom(t.Context(), "/etc/app/config", dir))
	for name, want := range map[string]string{"made": "result", "it's here.txt": "page", "link": "tool", "config": "config "} {
		expect.Equal(t, name, string(expect.Value(os.ReadFile(filepath.Join(dir, name)))(t)), want)
	}
	expect.Equal(t, "the number of entries", len(expect.Value(os.ReadDir(dir))(t)), 5)

	_, err := c.ReadFile(t.Context(), "/srv")
	expect.ErrorContains(t, err, "not a file")
	_, err = c.ReadFile(t.Context(), "/missing")
	expect.ErrorContains(t, err, "/missing")
}

func TestADirectoryTakesAnyFileNameAndNoWayOut(t *testing.T) {
	t.Parallel()
	d, ctx := eng.Directory(t), t.Context()
	const name = "a b/it's \"$(x)\"\n/-f"
	expect.NoError(t, d.Mkdir(ctx, filepath.Dir(name)))
	expect.NoError(t, d.WriteFile(ctx, name, []byte("text\n\n"), 0o600))
	expect.NoError(t, d.Chmod(ctx, name, 0o644))
	expect.NoError(t, d.Symlink(ctx, name, "link"))
	expect.Equal(t, "the content", string(expect.Value(d.ReadFile(ctx, "link"))(t)), "text\n\n")

	for _, outside := range []string{"../x", "/etc/passwd", "a b/../../x", ""} {
		expect.ErrorContains(t, d.WriteFile(ctx, outside, nil, 0o644), "must stay inside their directory")
	}
	expect.NoError(t, d.Symlink(ctx, "..", "up"))
	if err := d.WriteFile(ctx, "up/x", nil, 0o644); err == nil {
		t.Error("a write left the directory through a link")
	}
	expect.NoError(t, d.Cleanup(ctx))
	expect.NoError(t, d.Cleanup(ctx))
	if _, err := os.Stat(d.Path); !os.IsNotExist(err) {
		t.Errorf("the directory is left: %v", err)
	}
}

func TestACopyThatTheEngineWouldGetWrongIsRefused(t *testing.T) {
	t.Parallel()
	o := probing("idle")
	o.Tmpfs, o.Mounts = map[string]string{"/fast": ""}, []docker.Mount{{Source: eng.Volume(t).Name, Target: "/fast/volume"}}
	c, ctx := eng.Start(t, o), t.Context()
	expect.ErrorContains(t, c.CopyFrom(ctx, "/fast", t.TempDir()), "the tmpfs /fast")
	_, err := c.ReadFile(ctx, "fast/f")
	expect.ErrorContains(t, err, "the tmpfs /fast")
	expect.ErrorContains(t, c.CopyTo(ctx, docker.File{Target: "/dev/shm/f"}), "the tmpfs /dev")
	expect.ErrorContains(t, c.CopyTo(ctx, docker.File{Target: "/", FS: fstest.MapFS{"fast/f": {}}}), "the tmpfs /fast")
	expect.NoError(t, c.CopyTo(ctx, docker.File{Target: "/fast/volume/f", Content: []byte("seen")}))
	expect.Equal(t, "the file", expect.Value(c.Exec(ctx, steps("read /fast/volume/f")...))(t).Stdout, "seen")
}
