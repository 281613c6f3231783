//go:build engine

package sqlserver_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlserver"
)

// derive returns the options of a private server, whose image adds Dockerfile lines to base.
func derive(t *testing.T, base, lines string, files map[string]string) sqlserver.Options {
	server := leasetest.Subject{}.Private(t)
	server.BuildImage(t, "FROM "+base+"\n"+lines, files)
	return sqlserver.Options{AcceptEULA: true, Image: server.Image, Labels: server.Options(schema.Schema{}).Labels}
}

func variable(t testing.TB, h *database.Handle, name string) string {
	t.Helper()
	return strings.Join(ask(t, h.DSN, "SELECT env "+name), "")
}

// imageTests are given the stand-in image.
var imageTests = map[string]func(*testing.T, string){
	"no login is tried while the collation changes": func(t *testing.T, image string) {
		h := sqlserver.Start(t, sqlserver.Options{AcceptEULA: true, Image: image, Env: map[string]string{"MSSQL_COLLATION": "Latin1_General_CS_AS"}})
		mustExec(t, h, "CREATE TABLE sorted (name text)")
	},

	"the image's variables are kept": func(t *testing.T, image string) {
		h := sqlserver.New(t, derive(t, image, "ENV MSSQL_PID=Standard MSSQL_MEMORY_LIMIT_MB=2500 MSSQL_TCP_PORT=1500 MSSQL_COLLATION=French_CI_AS", nil))
		if got := []string{variable(t, h, "MSSQL_PID"), variable(t, h, "MSSQL_MEMORY_LIMIT_MB")}; !slices.Equal(got, []string{"Standard", "2500"}) || h.Inside.Port != 1500 {
			t.Errorf("the edition and the memory limit are %v, and the port is %d", got, h.Inside.Port)
		}
	},

	"New waits for the setup script, and has its database": func(t *testing.T, image string) {
		o := derive(t, image, "ENV MSSQL_DB=shop\nCOPY *.sh /\nCMD [\"/launch.sh\"]", map[string]string{
			"launch.sh":           "#!/bin/sh\n/double &\n/run_custom_setup.sh\nwait",
			"run_custom_setup.sh": "#!/bin/sh\nuntil /double run 'SELECT 1' 2>/dev/null; do sleep 0.1; done\nsleep 1\n/double run 'CREATE DATABASE shop'\n/double run 'CREATE DATABASE audit'",
		})
		first, second := sqlserver.New(t, o), sqlserver.New(t, o)
		if got := testDatabases(t, first.DSN); first.Name != "shop" || !slices.Equal(got, []string{"audit", "shop"}) || first.ContainerID == second.ContainerID {
			t.Errorf("the test got %s of %v, want shop of [audit shop] on a server of its own", first.Name, got)
		}
	},

	"a baked server needs its own password": func(t *testing.T, image string) {
		o := derive(t, image, "COPY master.mdf /var/opt/mssql/data/", map[string]string{"master.mdf": password})
		spytest.Fails(t, func(t testing.TB) { sqlserver.New(t, o) }, "baked", "Options.Password")
		o.Password = "Not-its-0wn"
		spytest.Fails(t, func(t testing.TB) { sqlserver.Start(t, o) }, "refuses the login of sa")
		o.Password = password
		mustExec(t, sqlserver.New(t, o), "CREATE TABLE mine (n int)")
	},

	"a server that requires TLS is connected to with TLS": func(t *testing.T, image string) {
		h := sqlserver.New(t, derive(t, image, "ENV FORCE_ENCRYPTION=1", nil))
		if variable(t, h, "FORCE_ENCRYPTION") != "1" || !strings.Contains(h.DSN, "encrypt=true") {
			t.Errorf("the DSN is %s", h.DSN)
		}
	},

	"a test's change to the whole server reaches no later test": func(t *testing.T, image string) {
		o := derive(t, image, "ENV PRIVATE=1", nil)
		h := sqlserver.New(t, o)
		for _, batch := range []string{"CREATE LOGIN app", "CREATE DATABASE left_behind", "ALTER LOGIN sa WITH PASSWORD = 'An0ther-one'"} {
			mustExec(t, h, batch)
			later := sqlserver.New(t, o)
			if later.ContainerID == h.ContainerID || !strings.HasPrefix(later.Name, "zukhruf") {
				t.Errorf("after %s, a later test got %s on %.12s, want a new shared server", batch, later.Name, later.ContainerID)
			}
			h = later
		}
	},

	"the ARM trial runs the server itself": func(t *testing.T, image string) {
		underQEMU := derive(t, image, `CMD ["sh", "-c", "echo sqlservr: Invalid mapping of address >&2; exit 1"]`, nil).Image
		for image, want := range map[string]bool{image: true, underQEMU: false} {
			if got, err := sqlserver.ServerRuns(t, docker.Default(t), image); got != want || err != nil {
				t.Errorf("the trial of %s gives %v, %v, want %v", image, got, err, want)
			}
		}
	},
}
