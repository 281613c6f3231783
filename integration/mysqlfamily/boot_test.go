//go:build engine

package mysqlfamily_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// serverView is what an administrator can see of how a server was initialised.
var serverView = []string{
	`SHOW GLOBAL VARIABLES WHERE variable_name NOT RLIKE 'host(name)?$|uuid|server_uid|_file$|_basename$|_index$|^relay_log$|node_name'`,
	"SELECT user, host, plugin FROM mysql.user WHERE user NOT LIKE 'zukhruf%' ORDER BY 1, 2",
	"SHOW GRANTS", "SHOW GRANTS FOR root@localhost", "SHOW CREATE DATABASE test", "SELECT * FROM mysql.db WHERE db = 'test'",
	"CHECKSUM TABLE mysql.time_zone, mysql.time_zone_name, mysql.time_zone_transition, mysql.time_zone_transition_type",
	"SELECT CONVERT_TZ('2024-07-01 12:00', 'UTC', 'Europe/Oslo')",
}

// viewOf returns the rows of serverView and of further queries, as h's administrator.
func viewOf(t *testing.T, h *database.Handle, user, password string, queries ...string) (view []string) {
	t.Helper()
	dumper := dumper{ctx: t.Context()}
	dumper.conn, dumper.err = h.As(user, password).DB.Conn(t.Context())
	for _, query := range slices.Concat(serverView, queries) {
		view = append(view, dumper.rows(query)...)
	}
	expect.NoError(t, dumper.err)
	expect.NoError(t, dumper.conn.Close())
	return view
}

// patchEntrypoint makes the entrypoint do more than the official one does, and
// with no init script, so that its waits are still shortened.
const patchEntrypoint = `RUN sed -i -E \
	-e 's/^\s*(run_init_folder|docker_process_init_files .*initdb.d.*)$/. \/patch.sh/' /usr/local/bin/docker-entrypoint.sh
COPY patch.sh /
ENV MYSQL_USER=app MYSQL_PASSWORD=app`

const patch = `%[1]sd --verbose --help | head -n 1
MYSQL_PWD=$PASSWORD %[1]s --user=root test --execute "
	CREATE TABLE patched (n INT) ENGINE = $ENGINE; INSERT INTO patched VALUES (1)"
type -t %[1]sd >/tmp/server-was
`

func TestAShortenedBootGivesTheSameServer(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		o := derive(t, d, patchEntrypoint, map[string]string{"patch.sh": fmt.Sprintf(patch, d.name)})
		o.Password = "known"
		// boot returns the view of a new server, on which the entrypoint saw the server's program as a function or a file.
		boot := func(engine, bashEnv, want string) []string {
			o.Env = map[string]string{"ENGINE": engine, "PASSWORD": o.Password, "BASH_ENV": bashEnv}
			h := d.New(t, o)
			if got := inServer(t, h, "cat /tmp/server-was"); got != want {
				t.Errorf("with BASH_ENV=%s the entrypoint ran a %s, want a %s", bashEnv, got, want)
			}
			return viewOf(t, h, "root", o.Password, "SELECT n FROM test.patched", "CHECK TABLE test.patched")
		}
		plain := boot("InnoDB", "/dev/null", "file")
		engines := []string{"InnoDB"}
		if d.name == "mysql" {
			engines = append(engines, "MyISAM") // which would not survive the kill of the temporary server
		}
		for _, engine := range engines {
			if diff := cmp.Diff(plain, boot(engine, "", "function")); diff != "" {
				t.Errorf("with a table in %s, the servers differ (-plain +shortened):\n%s", engine, diff)
			}
		}
	})
}

// The patch's client uses TLS, as that of the official entrypoint does once root has a password.
func TestAShortenedBootOfMariaDBRespectsItsCiphers(t *testing.T) {
	t.Parallel()
	d := dialects[1]
	o := derive(t, d, patchEntrypoint, map[string]string{"patch.sh": fmt.Sprintf(patch, d.name)})
	o.Password = "known"
	o.Env = map[string]string{"ENGINE": "InnoDB", "PASSWORD": o.Password}
	o.Settings = map[string]string{"tls-version": "TLSv1.2", "ssl-cipher": "ECDHE-RSA-AES256-GCM-SHA384"}
	expect.Equal(t, "the patch's row", value(t, d.New(t, o).As("root", o.Password).DB, "SELECT n FROM test.patched"), "1")
}

func TestTheOfficialMySQLImageGivesTheSameServerWithNoTemporaryOne(t *testing.T) {
	t.Parallel()
	d := dialects[0]
	o := privateOptions(private(t, d))
	o.User, o.Password = "admin", "known"
	boot := func(env map[string]string, wantStarts int) []string {
		o.Env = env
		h := d.New(t, o)
		var log strings.Builder
		expect.NoError(t, engine.Of(docker.Default(t)).CopyLogs(t.Context(), h.ContainerID, false, client.ContainerLogsOptions{}, &log, &log))
		expect.Equal(t, "the number of servers started", strings.Count(log.String(), "mysqld: ready for connections"), wantStarts)
		return viewOf(t, h, o.User, o.Password, "SELECT * FROM mysql.global_grants WHERE user NOT LIKE 'zukhruf%'", "SELECT host, user, proxied_host, proxied_user FROM mysql.proxies_priv")
	}
	if diff := cmp.Diff(boot(map[string]string{"BASH_ENV": "/dev/null"}, 2), boot(nil, 1)); diff != "" {
		t.Errorf("the servers differ (-plain +shortened):\n%s", diff)
	}
}
