//go:build engine

package postgres_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/datafolder"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const oddPassword = `@:/?#'"\ $é`

func TestDedicatedServersShareAFolderAndNothingElse(t *testing.T) {
	t.Parallel()
	e := engine.Of(docker.Default(t))
	o := postgres.Options{
		User: "the:owner", Database: "my app", Schema: schema.SQL("CREATE ROLE app"),
		Settings: map[string]string{"cluster_name": rand.Text()}, // so that no folder is cached yet
	}
	first := postgres.Start(t, o)
	o.Password = oddPassword
	second := postgres.Start(t, o)

	var volumes []string
	for _, h := range []*database.Handle{first, second} {
		want(t, h, "SELECT current_user || ' ' || current_database()", "the:owner my app")
		found, err := e.API().ContainerInspect(t.Context(), h.ContainerID, client.ContainerInspectOptions{})
		expect.NoError(t, err)
		for _, m := range found.Container.Mounts {
			if strings.HasPrefix(m.Name, run.NamePrefix) { // not the image's own anonymous volume
				volumes = append(volumes, m.Name)
			}
		}
	}
	folders, err := datafolder.List(t.Context(), e)
	expect.NoError(t, err)
	i := slices.IndexFunc(folders, func(f *datafolder.Folder) bool { return f.Ready && slices.Equal(volumes, []string{f.Volume, f.Volume}) })
	if i < 0 {
		t.Fatalf("the servers have the volumes %v, want one cached folder", volumes)
	}
	const identity = "SELECT system_identifier FROM pg_control_system()"
	if id := value(t, first, identity); id == value(t, second, identity) {
		t.Errorf("both servers have the identity %s", id)
	}
	for _, password := range []string{folders[i].Password, first.Password} {
		if second.As(second.User, password).DB.Ping() == nil {
			t.Error("a server takes the password of its folder, or of another server")
		}
	}
	if !strings.HasPrefix(second.URL, "postgresql://") || second.Password != oddPassword {
		t.Errorf("got the URL %s and the password %s", second.URL, second.Password)
	}

	expect.NoError(t, first.Cleanup(t.Context()))
	want(t, second, "SELECT 1", "1")
	expect.NoError(t, second.Cleanup(t.Context()))
	expect.NoError(t, folders[i].Remove(t.Context())) // which no container has any longer
}

func TestAnImageThatDoesNotStartAsRootStarts(t *testing.T) {
	t.Parallel()
	image := docker.Default(t).Build(t, docker.BuildOptions{Context: fstest.MapFS{
		"Dockerfile": {Data: []byte("FROM " + postgres.DefaultImage + "\nUSER postgres\n")},
	}})
	want(t, postgres.Start(t, postgres.Options{Image: image.Name}), "SELECT 1", "1")
}

func TestASharedServerTakesOddNamesAndItsRunsAreStillReaped(t *testing.T) {
	t.Parallel()
	o := subject.Private(t).Options(schema.Schema{})
	o.User, o.Database, o.Password = "Öw ner@", "a=b c", oddPassword
	h := subject.New(t, o)
	want(t, h, "SELECT split_part(rolpassword, ':', 1) FROM pg_authid WHERE rolname = current_user", "SCRAM-SHA-256$4096")
	want(t, h, "SELECT current_user", o.User)
	server, databases := leasetest.Inventory(t, h)
	i := slices.IndexFunc(databases, func(d inventory.Database) bool { return d.Name == h.Name })
	if i < 0 || databases[i].State != inventory.Leased || !databases[i].InUse || databases[i].Bytes < 1<<20 {
		t.Fatalf("the server lists %+v, want %s as leased", databases, h.Name)
	}
	expect.NoError(t, server.DropRun(t.Context(), databases[i].Run))
	if h.DB.Ping() == nil {
		t.Error("the database outlived its run")
	}
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	o := postgres.Options{Settings: map[string]string{"no_such_setting": "1"}}
	spytest.Fails(t, func(t testing.TB) { postgres.New(t, o) }, "exited with code", "no_such_setting")
	spytest.Fails(t, func(t testing.TB) { postgres.Start(t, o) }, "exited with code", "no_such_setting")
}

func TestWhatTheImageCannotTakeIsRefusedByName(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]postgres.Options{
		"use Options.User":     {Env: map[string]string{"POSTGRES_USER": "x"}},
		"use Options.Password": {Env: map[string]string{"POSTGRES_PASSWORD": "x"}},
		"initdb takes none":    {User: "o'wner"},
		"Options.Settings":     {Settings: map[string]string{"a=b": "c"}},
		"Options.Database":     {Database: strings.Repeat("é", 32)},
		"Options.Password":     {Password: "two\nlines"},
		"Options.Memory":       {Memory: 512},
	} {
		spytest.Fails(t, func(t testing.TB) { postgres.New(t, o) }, name)
	}
}

func TestAPausedSharedServerHoldsUpNoAcquisitionOrCleanup(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	before := server.Lease(t, schema.Schema{})
	pause := func() {
		_, err := engine.Of(docker.Default(t)).API().ContainerPause(t.Context(), before.ContainerID, client.ContainerPauseOptions{})
		expect.NoError(t, err)
	}
	pause()
	want(t, server.Lease(t, schema.Schema{}), "SELECT 1", "1")
	pause()
	expect.NoError(t, before.Cleanup(t.Context()))
}
