// Package localtest gives a test a local engine of its own, whose servers end with the test.
package localtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// UseEngine gives this process a local engine of its own until t ends, and returns its
// folder. A child process that repeats the test uses its parent's.
func UseEngine(t *testing.T) string {
	if childtest.InChild() {
		return os.Getenv(local.DirVariable)
	}
	dir := Folder(t)
	for _, variable := range Env(dir) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return dir
}

// Folder returns a folder for a local engine, where the default one would be. It is
// removed when t ends, which stops the engine's servers.
func Folder(t testing.TB) string {
	root := expect.Value(local.Root())(t)
	return OpenFolder(t, filepath.Dir(root))
}

// Env returns the variables that choose the local engine in dir, and leave no way to
// a Docker engine.
func Env(dir string) []string {
	return []string{engine.ChoiceVariable + "=local", local.DirVariable + "=" + dir, "DOCKER_HOST=unix://" + filepath.Join(dir, "none.sock")}
}

// OpenFolder returns a temporary folder in parent that every user can read, unlike t.TempDir's.
func OpenFolder(t testing.TB, parent string) string {
	dir, err := os.MkdirTemp(parent, "zk ") // many home folders have a space in their name
	expect.NoError(t, err)
	t.Cleanup(func() { expect.Eventually(t, func() error { return os.RemoveAll(dir) }) }) // a server may still be writing
	expect.NoError(t, os.Chmod(dir, 0o755))
	return dir
}
