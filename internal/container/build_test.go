package container

import (
	"archive/tar"
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func TestABuildSendsWhatDockerBuildWould(t *testing.T) {
	t.Parallel()
	for ignore, want := range map[string]string{
		"":                       ".env Dockerfile main.go src src/a.go src/a.md",
		".*":                     "Dockerfile main.go src src/a.go src/a.md",
		"*\n!main.go":            "main.go",
		"**\n!src":               "src src/a.go src/a.md",
		"*\n!**.go":              "main.go src/a.go",
		"*\n!src/*.md\n!**/.env": ".env src/a.md",
	} {
		b, err := newBuild(BuildOptions{Context: fstest.MapFS{
			"Dockerfile": {Data: []byte("FROM scratch")}, ".dockerignore": {Data: []byte(ignore)},
			".env": {}, "main.go": {}, "src/a.go": {}, "src/a.md": {}, "daemon.sock": {Mode: fs.ModeSocket},
		}}, "name")
		if err != nil {
			t.Fatal(err)
		}
		var sent bytes.Buffer
		if err := pack(&sent, b.files[:1]); err != nil {
			t.Errorf("%q: %v", ignore, err)
		}
		var names []string
		for archive := tar.NewReader(&sent); ; {
			header, err := archive.Next()
			if err != nil {
				break
			}
			names = append(names, header.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("ignoring %q sends %q, want %q", ignore, got, want)
		}
	}
}

//go:embed testdata/embedded
var embedded embed.FS

func TestABuildContextKeepsItsModesIfItHasAny(t *testing.T) {
	t.Parallel()
	inside, err := fs.Sub(embedded, "testdata")
	if err != nil {
		t.Fatal(err)
	}
	for want, files := range map[string]fs.FS{
		"embedded 755, embedded/file 644": inside,
		"implied 755, implied/plain 644":  fstest.MapFS{"implied/plain": {}},
		"key 600, private 700, read-only 444, setuid 4750, sticky 1777": fstest.MapFS{
			"key": {Mode: 0o600}, "private": {Mode: fs.ModeDir | 0o700}, "read-only": {Mode: 0o444},
			"setuid": {Mode: fs.ModeSetuid | 0o750}, "sticky": {Mode: fs.ModeDir | fs.ModeSticky | 0o777},
		},
	} {
		var sent bytes.Buffer
		if err := pack(&sent, []packedFile{{File: File{Target: "/", FS: files}, asInSource: true}}); err != nil {
			t.Fatal(err)
		}
		var modes []string
		archive := tar.NewReader(&sent)
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			modes = append(modes, fmt.Sprintf("%s %o", header.Name, header.Mode))
		}
		if got := strings.Join(modes, ", "); got != want {
			t.Errorf("the context has %q, want %q", got, want)
		}
	}
}
