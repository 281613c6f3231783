//go:build engine

package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func tenants(limit int) string {
	return fmt.Sprintf(`
		CREATE ROLE app LOGIN PASSWORD 'p@ss' CONNECTION LIMIT %d;
		CREATE TABLE notes (tenant text);
		INSERT INTO notes VALUES ('app'), ('other');
		ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
		CREATE POLICY own ON notes USING (tenant = current_user);
		GRANT SELECT ON notes TO app;
		DO $$ BEGIN EXECUTE format('ALTER ROLE app IN DATABASE %%I SET app.tier = gold', current_database()); END $$`, limit)
}

func asCode(script string) func(context.Context, *database.Handle) error {
	return func(ctx context.Context, h *database.Handle) error {
		_, err := h.DB.ExecContext(ctx, script)
		return err
	}
}

func wantTenants(t testing.TB, h *database.Handle, limit int) {
	t.Helper()
	want(t, h, "SELECT count(*) FROM notes", "2")
	want(t, h, "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'", fmt.Sprint(limit))
	app := h.As("app", "p@ss")
	want(t, app, "SELECT string_agg(tenant, ' ') FROM notes", "app")
	want(t, app, "SHOW app.tier", "gold")
}

func TestASchemaWithARoleCanBeEditedAndOldServersGo(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	start := server.Child(t, func(t *testing.T, argument string) {
		edit, err := strconv.Atoi(argument)
		expect.NoError(t, err)
		wantTenants(t, server.Lease(t, schema.SQL(tenants(edit))), edit)
	})
	const edits = 4
	for edit := 1; edit <= edits; edit++ {
		start(strconv.Itoa(edit)).Finish()
	}
	expect.Eventually(t, func() error {
		if left := server.Containers(t); len(left) > 3 {
			return fmt.Errorf("%d edits left %d servers", edits, len(left))
		}
		return nil
	})
}

func TestAFailedMigrationsRoleDoesNotHideItsError(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	for range 2 {
		spytest.Fails(t, func(t testing.TB) {
			server.Lease(t, schema.Steps(schema.SQL(tenants(1)), schema.SQL("SELECT 1/0")))
		}, "division by zero")
	}
}

func TestCodeThatMakesARoleGetsAServerForItsRun(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	start := server.Child(t, func(t *testing.T, _ string) {
		wantTenants(t, server.Lease(t, schema.Migrator("tenants", nil, asCode(tenants(3)))), 3)
	})
	common := server.Lease(t, schema.Schema{})
	for range 2 {
		start("").Finish()
		want(t, common, "SELECT count(*) FROM pg_roles WHERE rolname = 'app'", "0")
	}
	expect.Eventually(t, func() error {
		if len(server.Containers(t)) > 1 {
			return errors.New("a run's server outlived it")
		}
		return nil
	})
}

func TestOnAnExistingServer(t *testing.T) {
	t.Parallel()
	admin := postgres.Start(t, postgres.Options{})

	t.Run("AClashOfRolesIsReportedByName", func(t *testing.T) {
		wantTenants(t, postgres.New(t, postgres.Options{URL: admin.URL, Schema: schema.SQL(tenants(1))}), 1)
		spytest.Fails(t, func(t testing.TB) {
			postgres.New(t, postgres.Options{URL: admin.URL, Schema: schema.SQL(tenants(2))})
		}, `role "app" already exists`, "belongs to the whole server")
	})
	t.Run("CreateDBIsEnoughAndNoSettingChanges", func(t *testing.T) {
		const settings = "SELECT md5(string_agg(name || setting, '' ORDER BY name)) || pg_read_file('postgresql.auto.conf') FROM pg_settings"
		before := value(t, admin, settings)
		exec(t, admin, "CREATE ROLE tester LOGIN CREATEDB PASSWORD 'a/b'")
		o := postgres.Options{URL: admin.As("tester", "a/b").URL + "&application_name=my%20app", Schema: schema.SQL("CREATE TABLE t (n int)")}
		for range 3 {
			h := postgres.New(t, o)
			want(t, h, "INSERT INTO t VALUES (1) RETURNING (SELECT count(*) FROM t) || current_user || current_setting('application_name')", "0testermy app")
			expect.NoError(t, h.Cleanup(t.Context()))
		}
		want(t, admin, settings, before)
	})
	t.Run("AURLWithOtherParametersGetsAnotherTemplate", func(t *testing.T) {
		migrations := schema.SQL("CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE t ()")
		for _, path := range []string{"a", "b"} {
			h := postgres.New(t, postgres.Options{URL: admin.URL + "&search_path=" + path, Schema: migrations})
			want(t, h, "SELECT schemaname FROM pg_tables WHERE tablename = 't'", path)
		}
	})
	t.Run("AProcessHasFourSessionsBesideThoseOfItsTests", func(t *testing.T) {
		exec(t, admin, "CREATE ROLE frugal LOGIN CREATEDB PASSWORD 'x'")
		o := postgres.Options{URL: admin.As("frugal", "x").URL}
		const tests = 6
		postgres.New(t, o) // so that the process does not go idle
		var running sync.WaitGroup
		for range tests {
			running.Go(func() {
				t.Run("WantsTwo", func(t *testing.T) {
					postgres.New(t, o)
					postgres.New(t, o)
				})
			})
		}
		running.Wait()
		expect.Eventually(t, func() error {
			if got := value(t, admin, "SELECT greatest(count(*), 5) FROM pg_stat_activity WHERE usename = 'frugal'"); got != "5" {
				return fmt.Errorf("a process with one database has %s sessions", got)
			}
			return nil
		})
	})
	t.Run("AFailedDropIsReported", func(t *testing.T) {
		exec(t, admin, "CREATE ROLE robbed LOGIN CREATEDB PASSWORD 'x'")
		spytest.Fails(t, func(t testing.TB) {
			h := postgres.New(t, postgres.Options{URL: admin.As("robbed", "x").URL})
			exec(t, admin, "ALTER DATABASE "+h.Name+" OWNER TO postgres")
		}, "dropping database zukhruf1_", "must be owner")
	})
	t.Run("CutSessionsCostNoTestItsCleanupOrItsNextDatabase", func(t *testing.T) {
		o := postgres.Options{URL: admin.URL, Schema: schema.SQL("CREATE TABLE t (n int)")}
		for range 3 {
			h := postgres.New(t, o)
			want(t, h, "INSERT INTO t VALUES (1) RETURNING (SELECT count(*) FROM t)", "0")
			exec(t, admin, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname LIKE 'zukhruf%'")
			expect.NoError(t, h.Cleanup(t.Context()))
		}
	})
	t.Run("AStrangersDatabaseWithTheLedgersNameIsLeftAlone", func(t *testing.T) {
		exec(t, admin, "CREATE ROLE second LOGIN CREATEDB PASSWORD 'x'")
		exec(t, admin, "CREATE DATABASE "+ledger.DatabaseName("second"))
		spytest.Fails(t, func(t testing.TB) { postgres.New(t, postgres.Options{URL: admin.As("second", "x").URL}) }, "somebody else's")
	})
	t.Run("AUserWithoutCreateDBIsTold", func(t *testing.T) {
		exec(t, admin, "CREATE ROLE third LOGIN PASSWORD 'x'")
		spytest.Fails(t, func(t testing.TB) { postgres.New(t, postgres.Options{URL: admin.As("third", "x").URL}) }, "permission denied to create database")
	})
}

func TestAContainerOnTheHandlesNetworkReachesTheDatabase(t *testing.T) {
	t.Parallel()
	h := postgres.New(t, postgres.Options{})
	got := docker.Default(t).Run(t, docker.Options{
		Image: h.Image, Networks: []docker.Link{{Network: h.Inside.Network}},
		Command: []string{"psql", "-Atc", "SELECT current_database()", h.Inside.URL},
	})
	if got != h.Name {
		t.Errorf("the container reached %q, want %q", got, h.Name)
	}
}
