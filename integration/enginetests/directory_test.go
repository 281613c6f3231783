//go:build engine && testbed

package enginetests_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// bothDirectories holds a remote directory to what a local one does. The remote
// host is this machine, so the test can look at the files itself.
func bothDirectories(t *testing.T, test func(*testing.T, *docker.Directory)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, docker.At(t, localHost()).Directory(t)) })
	t.Run("remote", func(t *testing.T) {
		// What a login prints must not end up in a file's content.
		h := startSSHD(t, `ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"`)
		test(t, docker.At(t, h.url()).Directory(t))
	})
}

func TestAnyNameStaysAName(t *testing.T) {
	bothDirectories(t, func(t *testing.T, d *docker.Directory) {
		for _, name := range []string{"two words", `it's "quoted"`, "$(echo x) `echo y` $HOME;!", "-rf", "*", "line\nbreak\n", `back\nslash\c%s`, "ä\xff", " ", "~"} {
			expect.NoError(t, d.Mkdir(t.Context(), name+"/"+name))
			file := name + "/" + name + "/" + name
			expect.NoError(t, d.WriteFile(t.Context(), file, []byte(name+"\n\n"), 0))
			expect.NoError(t, d.Symlink(t.Context(), name+"/"+name, name+"/link"))
			if got := expect.Value(d.ReadFile(t.Context(), name+"/link"))(t); string(got) != name+"\n\n" {
				t.Errorf("%q holds %q", file, got)
			}
			expect.Value(os.Stat(filepath.Join(d.Path, file)))(t)
		}
		expect.ErrorContains(t, d.WriteFile(t.Context(), "nul\x00", nil, 0), "invalid argument")
	})
}

func TestContentAndModesAreExact(t *testing.T) {
	bothDirectories(t, func(t *testing.T, d *docker.Directory) {
		content := make([]byte, 5<<20)
		expect.Value(rand.NewChaCha8([32]byte{}).Read(content))(t)
		expect.NoError(t, d.Mkdir(t.Context(), "a/b/"))
		expect.NoError(t, d.WriteFile(t.Context(), "a/big", content, 0o666))
		expect.NoError(t, d.WriteFile(t.Context(), "a/tool", nil, 0))
		expect.NoError(t, d.Chmod(t.Context(), "a/tool", 0o751|fs.ModeSetgid))
		if !bytes.Equal(expect.Value(d.ReadFile(t.Context(), "a/big"))(t), content) {
			t.Error("the content changed")
		}
		for name, want := range map[string]fs.FileMode{
			"..": 0o700 | fs.ModeDir, ".": 0o777 | fs.ModeDir, "a": 0o777 | fs.ModeDir, "a/b": 0o777 | fs.ModeDir,
			"a/big": 0o666, "a/tool": 0o751 | fs.ModeSetgid,
		} {
			got := expect.Value(os.Stat(filepath.Join(d.Path, name)))(t).Mode()
			if got.IsDir() {
				got &^= fs.ModeSetgid // a folder may inherit it
			}
			if got != want {
				t.Errorf("%s has the mode %v, want %v", name, got, want)
			}
		}
		if _, err := d.ReadFile(t.Context(), "missing"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("reading a missing file: %v", err)
		}
		if err := d.WriteFile(t.Context(), "missing/file", content, 0); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("writing in a missing folder: %v", err)
		}
		if err := d.Symlink(t.Context(), "x", "a"); !errors.Is(err, fs.ErrExist) {
			t.Errorf("linking over a folder: %v", err)
		}
	})
}

func TestNoLinkLeadsOutOfADirectory(t *testing.T) {
	bothDirectories(t, func(t *testing.T, d *docker.Directory) {
		outside := t.TempDir()
		write(t, outside+"/file", "untouched")
		expect.NoError(t, d.Mkdir(t.Context(), "in"))
		for name, target := range map[string]string{"absolute": outside, "last": outside + "/file", "in/up": "../..", "in/back": "..", "loop": "loop"} {
			expect.NoError(t, d.Symlink(t.Context(), target, name))
		}
		for _, name := range []string{"absolute/file", "last", "in/up/file", "in/back/in/up/file"} {
			_, err := d.ReadFile(t.Context(), name)
			expect.ErrorContains(t, err, "escapes")
			expect.ErrorContains(t, d.WriteFile(t.Context(), name, nil, 0), "escapes")
			expect.ErrorContains(t, d.Chmod(t.Context(), name, 0o777), "escapes")
			expect.ErrorContains(t, d.Mkdir(t.Context(), name+"/new"), "")
			expect.ErrorContains(t, d.Symlink(t.Context(), "x", name+"/new"), "escapes")
		}
		expect.ErrorContains(t, d.WriteFile(t.Context(), "../file", nil, 0), "must stay inside")
		expect.ErrorContains(t, d.WriteFile(t.Context(), "loop", nil, 0), "too many levels")
		expect.NoError(t, d.WriteFile(t.Context(), "in/back/file", nil, 0))
		expect.NoError(t, d.Cleanup(t.Context()))
		if got := expect.Value(os.ReadFile(outside + "/file"))(t); string(got) != "untouched" {
			t.Errorf("the file outside holds %q", got)
		}
	})
}

func TestARemoteDirectoryGoesAfterRootInAContainerWroteThere(t *testing.T) {
	t.Parallel()
	h := startSSHD(t, `ForceCommand setpriv --reuid 65534 --regid 65534 --clear-groups sh -c "$SSH_ORIGINAL_COMMAND"`)
	e := docker.At(t, h.url())
	d := e.Directory(t)
	e.Run(t, docker.Options{
		Image: busybox, Mounts: []docker.Mount{{Source: d.Path, Target: "/d"}},
		Command: []string{"sh", "-c", "mkdir -m 700 /d/private && touch /d/private/file"},
	})
	if _, err := d.ReadFile(t.Context(), "private/file"); !errors.Is(err, fs.ErrPermission) {
		t.Fatalf("the login can read root's file (%v), so this test shows nothing", err)
	}
	expect.NoError(t, d.Cleanup(t.Context()))
	expect.NoError(t, absent(filepath.Dir(d.Path)))
}
