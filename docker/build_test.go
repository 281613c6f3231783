package docker

import (
	"archive/tar"
	"bytes"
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
		}}, "name", map[string]string{})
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
