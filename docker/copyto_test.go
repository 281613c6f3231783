package docker_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// wantAttributes compares paths of a container with texts such as "drwxr-xr-x 0:0".
func wantAttributes(t *testing.T, c *docker.Container, want map[string]string) {
	t.Helper()
	for name, attributes := range want {
		got := expect.Value(api.CopyFromContainer(t.Context(), c.ID, client.CopyFromContainerOptions{SourcePath: name}))(t)
		header := expect.Value(tar.NewReader(got.Content).Next())(t)
		expect.NoError(t, got.Content.Close())
		expect.Equal(t, name, fmt.Sprintf("%v %d:%d", header.FileInfo().Mode(), header.Uid, header.Gid), attributes)
	}
}

func TestCopyingATreeLeavesExistingFoldersAsTheyAre(t *testing.T) {
	t.Parallel()
	c := eng.Start(t, probing("idle"))
	var existing bytes.Buffer
	archive := tar.NewWriter(&existing)
	for _, header := range []*tar.Header{
		{Name: "tmp", Typeflag: tar.TypeDir, Mode: 0o1777},
		{Name: "home/app", Typeflag: tar.TypeDir, Mode: 0o700, Uid: 7, Gid: 8},
		{Name: "home/app/empty", Typeflag: tar.TypeDir, Mode: 0o750, Uid: 7, Gid: 8},
		{Name: "usr/lib", Typeflag: tar.TypeDir, Mode: 0o711},
		{Name: "lib", Typeflag: tar.TypeSymlink, Linkname: "usr/lib", Mode: 0o777},
	} {
		expect.NoError(t, archive.WriteHeader(header))
	}
	expect.NoError(t, archive.Close())
	expect.Value(api.CopyToContainer(t.Context(), c.ID, client.CopyToContainerOptions{DestinationPath: "/", Content: &existing}))(t)

	expect.NoError(t, c.CopyTo(t.Context(), docker.File{Target: "/", Owner: "5:6", FS: fstest.MapFS{
		"tmp/f": {}, "home/app/new/f": {}, "home/app/empty": {Mode: fs.ModeDir}, "lib/f": {}, "made/empty": {Mode: fs.ModeDir},
	}}))
	wantAttributes(t, c, map[string]string{
		"/tmp": "dtrwxrwxrwx 0:0", "/home/app": "drwx------ 7:8", "/home/app/empty": "drwxr-x--- 7:8",
		"/lib": "Lrwxrwxrwx 0:0", "/usr/lib": "drwx--x--x 0:0", "/usr/lib/f": "-rw-r--r-- 5:6",
		"/tmp/f": "-rw-r--r-- 5:6", "/home/app/new": "drwxr-xr-x 5:6", "/made/empty": "drwxr-xr-x 5:6",
	})
	expect.ErrorContains(t, c.CopyTo(t.Context(), docker.File{Target: "/tmp", FS: fstest.MapFS{"f": {Mode: fs.ModeDir}}}), "cannot overwrite non-directory")
}

var accounts = []docker.File{
	{Target: "/etc/passwd", Content: []byte("root:x:0:0::/:\napple:x:1:1::/:\napp:x:70:71::/:\n")},
	{Target: "/etc/group", Content: []byte("root:x:0:\nkeys:x:90:app")},
}

func TestAnOwnerIsANameOrAnID(t *testing.T) {
	t.Parallel()
	c := eng.Start(t, probing("idle"))
	expect.ErrorContains(t, c.CopyTo(t.Context(), docker.File{Target: "/f", Owner: "app"}), `"app" is not in the container's /etc/passwd`)
	expect.NoError(t, c.CopyTo(t.Context(), accounts...))
	for owner, want := range map[string]string{"": "0:0", "app": "70:71", "app:keys": "70:90", "app:3": "70:3", "12": "12:12", "12:keys": "12:90"} {
		expect.NoError(t, c.CopyTo(t.Context(), docker.File{Target: "/etc/new" + owner + "/f", Owner: owner}))
		wantAttributes(t, c, map[string]string{"/etc": "drwxr-xr-x 0:0", "/etc/new" + owner: "drwxr-xr-x " + want, "/etc/new" + owner + "/f": "-rw-r--r-- " + want})
	}
	for owner, want := range map[string]string{
		"nobody": `"nobody" is not in the container's /etc/passwd`, "-1": `"-1" is not in`, "app:none": `"none" is not in the container's /etc/group`,
		"app:": "is not a user and an optional group", ":keys": "is not a user", "a:b:c": "is not a user",
	} {
		expect.ErrorContains(t, c.CopyTo(t.Context(), docker.File{Target: "/f", Owner: owner}), want)
	}
}

func TestAServerThatIsNotRootCanBeGivenAPrivateKey(t *testing.T) {
	t.Parallel()
	withKey := func(o docker.Options, owner string) docker.Options {
		o.User = "70"
		o.Files = append(accounts[:2:2], docker.File{Target: "/tls/key", Content: []byte("private"), Mode: 0o600, Owner: owner})
		return o
	}
	expect.Equal(t, "the key", eng.Run(t, withKey(probing("read /tls/key"), "app")), "private")
	o := shared(t)
	for _, s := range []*docker.Service{eng.Serve(t, withKey(o, "app")), eng.Reuse(t, withKey(o, "app"))} {
		expect.Equal(t, "the key", get(t, s.Addr()+"/tls/key"), "private")
		wantAttributes(t, s.Container, map[string]string{"/tls/key": "-rw------- 70:71"})
	}
	// Another owner makes another shared server.
	wantAttributes(t, eng.Reuse(t, withKey(o, "apple")).Container, map[string]string{"/tls/key": "-rw------- 1:1"})
	spytest.Fails(t, func(t testing.TB) { eng.Reuse(t, withKey(o, "nobody")) }, "the Owner of /tls/key", `"nobody" is not in`)
}
