//go:build unix

package local_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/localtest"
)

// install writes a shell script.
func install(t *testing.T, dir, name, script string) {
	t.Helper()
	expect.NoError(t, os.MkdirAll(dir, 0o755))
	path := filepath.Join(dir, name)
	syscall.ForkLock.RLock() // a child that inherits the open file would keep it from being run
	defer syscall.ForkLock.RUnlock()
	expect.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o755))
}

func TestAProgramIsFoundOnlyForTheVersionThatTheImageAsksFor(t *testing.T) {
	root := localtest.OpenFolder(t, "")
	for folder, version := range map[string]string{
		"path": "8.0.36", "opt/a": "8.4.2", "opt/b": "10.1.0", "opt/old": "5.7.44", "opt/fork": "11.8.1-Fork", "opt/bare": "9.1.0",
	} {
		install(t, filepath.Join(root, folder), "acmed", "echo \"$0  Ver "+version+" for Linux on x86_64\"")
	}
	install(t, root+"/opt/broken", "acmed", "echo libssl.so.3 is missing >&2; exit 127")
	for _, folder := range []string{"opt/a", "opt/b", "opt/old", "opt/fork", "bin"} {
		install(t, filepath.Join(root, folder), "acme-cli", "")
	}
	t.Setenv("PATH", root+"/path")
	search := local.Search{
		Names: []string{"acmed"}, Tools: []string{"acme-cli"}, Images: []string{"acme"}, Folders: []string{root + "/opt/*"},
		MajorParts: 2, Oldest: local.Version{8}, Foreign: func(text string) bool { return strings.Contains(text, "-Fork") },
	}
	digest := "@sha256:" + strings.Repeat("a", 64)
	for image, want := range map[string]string{
		"": "8.0.36", "acme": "8.0.36", "acme:lts": "8.0.36", "acme:8": "8.0.36",
		"acme:8.4": "8.4.2", "acme:8.4.9-alpine3.20": "8.4.2", "docker.io/library/acme:8.4" + digest: "8.4.2", "acme:10": "10.1.0",
	} {
		if got, err := search.Find(t.Context(), image); err != nil || got.Version.String() != want {
			t.Errorf("for %q, got %v and %v, want version %s", image, got, err, want)
		}
	}
	for image, want := range map[string]string{
		"acme:1":                   "asks for version 1,",
		"acme:8.3":                 "asks for version 8.3,",
		"acme:5.7":                 "version 5.7.44 is older than 8",
		"acme:11.8":                "it is another product",
		"acme:9":                   "version 9.1.0, but acme-cli is neither beside it nor on PATH",
		"acme:12":                  "libssl.so.3 is missing",
		"acme" + digest:            "pinned by a digest",
		"vendor/acme:8.4":          "only for the official image acme, and not for vendor/acme:8.4",
		"registry.test/acme:8.4":   "only for the official image acme",
		"not an image's name: 8.4": "only for the official image acme",
	} {
		_, err := search.Find(t.Context(), image)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), root+"/opt/a/acmed (version 8.4.2)") {
			t.Errorf("for %q, got %v, want an error that says %q and what was found", image, err, want)
		}
	}
	t.Setenv("PATH", "")
	if got, err := search.Find(t.Context(), ""); err != nil || got.Version.String() != "10.1.0" {
		t.Errorf("with none on PATH, got %v and %v, want the newest usable one", got, err)
	}
}

func TestVersionsAreReadAsServersPrintThem(t *testing.T) {
	root := localtest.OpenFolder(t, "")
	for text, want := range map[string]string{
		"postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)":              "15.18",
		"postgres (PostgreSQL) 19beta1":                                     "19",
		"/opt/mysql@8.4/bin/mysqld  Ver 8.4.2 for macos14 on arm64":         "8.4.2",
		"mariadbd  Ver 10.11.19-MariaDB-0+deb12u1 for debian-linux-gnu":     "10.11.19",
		"Redis server v=7.0.15 sha=00000000:0 malloc=jemalloc-5.3.0 bits=6": "7.0.15",
		"nats-server: v2.10.27":                                             "2.10.27",
		"version 30GB 3.97 linux amd64":                                     "3.97",
		"no number":                                                         "unknown",
	} {
		dir := filepath.Join(root, want)
		install(t, dir, "acmed", "echo '"+text+"'")
		t.Setenv("PATH", dir)
		if got, err := (local.Search{Names: []string{"acmed"}}).Find(t.Context(), ""); err != nil || got.Version.String() != want {
			t.Errorf("from %q, got %v and %v, want version %s", text, got, err, want)
		}
	}
}

func TestRootIsToldOfAProgramThatItsServersCannotRun(t *testing.T) {
	private := t.TempDir()
	expect.NoError(t, os.Chmod(private, 0o700))
	install(t, private, "acmed", "echo 1.0")
	t.Setenv("PATH", private)
	_, err := local.Search{Names: []string{"acmed"}}.Find(t.Context(), "")
	if told := err != nil && strings.Contains(err.Error(), "the user nobody"); told != (os.Geteuid() == 0) {
		t.Errorf("as user %d, got %v", os.Geteuid(), err)
	}
}
