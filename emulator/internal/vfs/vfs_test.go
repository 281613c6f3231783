package vfs_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

func newView() *vfs.View {
	return vfs.NewView(map[string]vfs.Tree{"root": vfs.Skeleton()}, []vfs.Mount{
		{Target: "/host/inner", Tree: "inner"},
		{Target: "/srv/data", Tree: "data"},
		{Target: "/srv/frozen", Tree: "data", ReadOnly: true},
		{Target: "/host", Bind: true},
		{Target: "/", Tree: "root"},
	})
}

func unlimited(int64) error { return nil }

func archive(headers ...tar.Header) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range headers {
		_ = w.WriteHeader(&h)
		_, _ = w.Write(make([]byte, h.Size))
	}
	_ = w.Close()
	return b.Bytes()
}

func TestMountsDecideWhereAWriteGoes(t *testing.T) {
	t.Parallel()
	v := newView()
	for name, want := range map[string]error{
		"/srv/data/a": nil, "/host/inner/a": nil, "/../../tmp/a": nil, "/srv/frozen/b": syscall.EROFS,
		"/host/a": vfs.ErrBindMount, "/missing/a": syscall.ENOENT, "/srv": syscall.EISDIR,
	} {
		if err := v.Write(vfs.File{Path: name}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	var names []string
	files, _ := v.Below("/srv")
	for _, f := range files {
		names = append(names, f.Path)
	}
	if want := []string{"/srv/data", "/srv/data/a", "/srv/frozen", "/srv/frozen/a"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
	if _, err := newView().Stat("/tmp/a", true); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a write reached the shared skeleton: %v", err)
	}
}

func TestLinksResolveInsideTheView(t *testing.T) {
	t.Parallel()
	members, err := vfs.ReadArchive(bytes.NewReader(archive(
		tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: "../../../srv/data"},
		tar.Header{Name: "up/file", Size: 3},
		tar.Header{Name: "twin", Typeflag: tar.TypeLink, Linkname: "up/file"},
		tar.Header{Name: "loop", Typeflag: tar.TypeSymlink, Linkname: "loop"},
	)), 1<<20, unlimited)
	v := newView()
	if err := errors.Join(err, v.Extract("/tmp", members, false, 1<<20)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"/srv/data/file", "/tmp/twin"} {
		if f, err := v.Stat(name, true); f.Size() != 3 {
			t.Errorf("%s: %+v, %v", name, f, err)
		}
	}
	if _, err := v.Stat("/tmp/loop", true); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gave %v", err)
	}
}

func TestACompressedArchiveIsLimitedByItsUnpackedSize(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(archive(tar.Header{Name: "a", Size: 600_000}, tar.Header{Name: "b", Size: 600_000}))
	_ = w.Close()
	if _, err := vfs.ReadArchive(&packed, 1<<20, unlimited); !errors.Is(err, vfs.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzExtract(f *testing.F) {
	f.Add(archive(tar.Header{Name: "a/b/c", Size: 2}, tar.Header{Name: "a/b", Size: 1}), "/tmp")
	f.Add(archive(tar.Header{Name: "l", Typeflag: tar.TypeSymlink, Linkname: "data"}, tar.Header{Name: "l/x/", Typeflag: tar.TypeDir}), "/srv")
	f.Fuzz(func(t *testing.T, data []byte, dir string) {
		v := newView()
		members, err := vfs.ReadArchive(bytes.NewReader(data), 1<<20, unlimited)
		top, statErr := v.Stat(dir, true)
		if err != nil || statErr != nil || v.Extract(top.Path, members, false, 1<<20) != nil {
			return
		}
		files, _ := v.Below(top.Path)
		for _, f := range files {
			if _, err := v.Stat(f.Path, false); err != nil && !errors.Is(err, vfs.ErrBindMount) {
				t.Errorf("%q is listed, but stat says %v", f.Path, err)
			}
		}
	})
}
