//go:build engine

package docker_test

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// provide imports the probe as an image that no run owns, so that shared
// servers may use it.
func provide(t testing.TB) (*docker.Engine, string) {
	e := docker.Default(t)
	inner := engine.Of(e)
	if inner.Kubernetes() { // a cluster can only pull, so the testbed publishes the probe
		return e, os.Getenv("ZUKHRUF_TESTBED_PROBE_IMAGE")
	}
	binary := filepath.Join(t.TempDir(), "probe")
	build := exec.Command("go", "build", "-ldflags=-s", "-o", binary, "./internal/probe/main")
	arch := expect.Value(inner.API().ServerVersion(t.Context(), client.ServerVersionOptions{}))(t).Arch
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the probe: %v\n%s", err, output)
	}
	content := expect.Value(os.ReadFile(binary))(t)
	var root bytes.Buffer
	archive := tar.NewWriter(&root)
	expect.NoError(t, archive.WriteHeader(&tar.Header{Name: "probe", Mode: 0o755, Size: int64(len(content))}))
	expect.Value(archive.Write(content))(t)
	expect.NoError(t, archive.Close())

	name := "zukhruf-probe:" + run.RandomID()
	t.Cleanup(func() { expect.NoError(t, inner.RemoveImage(context.Background(), name)) })
	progress := expect.Value(inner.API().ImageImport(t.Context(), client.ImageImportSource{Source: &root, SourceName: "-"}, name,
		client.ImageImportOptions{Changes: []string{`ENTRYPOINT ["/probe"]`, `VOLUME /anonymous`, `LABEL probe=1`}}))(t)
	defer progress.Close()
	expect.Value(io.ReadAll(progress))(t)
	return e, name
}

// unpullable names a registry on the engine's own loopback, where none listens.
const unpullable = "127.0.0.1:1/no-such-image:1"
