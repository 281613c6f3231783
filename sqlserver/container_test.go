//go:build engine

package sqlserver_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlserver"
)

// standIn builds an image whose server is the double. Like the real one, it
// fails its first logins, and at first finds model locked.
func standIn(t *testing.T) string {
	e := engine.Of(docker.Default(t))
	folder := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(folder, "double"), "./testdata/double")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the double: %v\n%s", err, output)
	}
	dockerfile := "FROM busybox\nCOPY double /\nCMD [\"/double\"]\n"
	if err := os.WriteFile(filepath.Join(folder, "Dockerfile"), []byte(dockerfile), 0o600); err != nil {
		t.Fatal(err)
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	if err := errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close()); err != nil {
		t.Fatal(err)
	}

	// A shared server cannot use an image from Engine.Build, which belongs to a run.
	image := "sqlserver-double:" + run.RandomID()
	t.Cleanup(func() {
		ctx := context.Background()
		servers, err := e.API().ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", "double="+image)})
		for _, server := range servers.Items {
			err = errors.Join(err, e.RemoveContainer(ctx, server.ID))
		}
		_, removeErr := e.API().ImageRemove(ctx, image, client.ImageRemoveOptions{PruneChildren: true})
		if err := errors.Join(err, removeErr); err != nil {
			t.Error(err)
		}
	})
	built, err := e.API().ImageBuild(t.Context(), &files, client.ImageBuildOptions{
		Tags: []string{image}, Labels: map[string]string{"double": image}, Remove: true, ForceRemove: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer built.Body.Close()
	if output, err := io.ReadAll(built.Body); err != nil || bytes.Contains(output, []byte("errorDetail")) {
		t.Fatalf("building the image: %v\n%s", err, output)
	}
	return image
}

func TestInAContainer(t *testing.T) {
	t.Setenv("ACCEPT_EULA", "")
	image := standIn(t)
	shared := func(t testing.TB, s schema.Schema) *database.Handle {
		return sqlserver.New(t, sqlserver.Options{AcceptEULA: true, Image: image, Schema: s})
	}

	for name, test := range imageTests {
		t.Run(name, func(t *testing.T) { test(t, image) })
	}

	t.Run("a schema is applied once, and restored for each test", func(t *testing.T) {
		var applied atomic.Int32
		s := schema.Func(func(ctx context.Context, h *database.Handle) error {
			applied.Add(1)
			_, err := h.DB.ExecContext(ctx, "CREATE TABLE fruit (name text)")
			return err
		})
		for range 3 {
			h := shared(t, s)
			if diff := cmp.Diff([]string{"CREATE TABLE fruit (name text)"}, ask(t, h.DSN, "SELECT batches")); diff != "" {
				t.Errorf("batches (-want +got):\n%s", diff)
			}
			mustExec(t, h, "DROP TABLE fruit")
		}
		if applied.Load() != 1 {
			t.Errorf("the schema was applied %d times", applied.Load())
		}
	})

	t.Run("a failed migration leaves no backup", func(t *testing.T) {
		bystander := shared(t, schema.Schema{})
		before := ask(t, bystander.DSN, "SELECT backups")
		spytest.Fails(t, func(t testing.TB) {
			shared(t, schema.Func(func(context.Context, *database.Handle) error { return errors.New("no such column") }))
		}, "no such column")
		if after := ask(t, bystander.DSN, "SELECT backups"); !slices.Equal(before, after) {
			t.Errorf("the backups were %v, and are %v", before, after)
		}
	})

	t.Run("a schema that makes a login works again when it is edited", func(t *testing.T) {
		first := shared(t, schema.SQL("CREATE LOGIN app"))
		edited := shared(t, schema.SQL("CREATE LOGIN app\nCREATE USER app"))
		if first.ContainerID == edited.ContainerID {
			t.Error("the two schemas share a server")
		}
	})

	t.Run("Start waits out failing logins, and makes the database", func(t *testing.T) {
		h := sqlserver.Start(t, sqlserver.Options{
			Image: image, Env: map[string]string{"ACCEPT_EULA": "Y"}, Password: password, Database: "my shop]", Memory: 3 << 30,
		})
		if got := testDatabases(t, h.DSN); !slices.Equal(got, []string{"my shop]"}) {
			t.Errorf("the server has the databases %v", got)
		}
		for name, want := range map[string]string{"ACCEPT_EULA": "Y", "MSSQL_PID": "", "MSSQL_MEMORY_LIMIT_MB": "2048"} {
			if got := strings.Join(ask(t, h.DSN, "SELECT env "+name), ""); got != want {
				t.Errorf("%s = %q, want %q", name, got, want)
			}
		}
	})

	t.Run("the licence is the user's to accept, before any pull", func(t *testing.T) {
		spytest.Fails(t, func(t testing.TB) {
			sqlserver.New(t, sqlserver.Options{Image: "127.0.0.1:1/absent"})
		}, "AcceptEULA", "ACCEPT_EULA=Y")
		t.Setenv("ACCEPT_EULA", "Y")
		mustExec(t, sqlserver.Start(t, sqlserver.Options{Image: image}), "CREATE TABLE accepted (n int)")
	})

	t.Run("what the image cannot take is refused by name", func(t *testing.T) {
		for want, o := range map[string]sqlserver.Options{
			"Options.User":     {User: "app"},
			"Options.Password": {Password: "longbutsimple1"},
			"Options.Settings": {Settings: map[string]string{"max degree of parallelism": "1"}},
			"needs 2 GiB":      {Memory: 1 << 30},
		} {
			o.AcceptEULA, o.Image = true, image
			spytest.Fails(t, func(t testing.TB) { sqlserver.Start(t, o) }, want)
		}
	})
}
