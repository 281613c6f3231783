//go:build engine

package mysqlfamily_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// serverView is what an administrator can see of how a server was initialised.
var serverView = []string{
	`SHOW GLOBAL VARIABLES WHERE variable_name NOT RLIKE 'host(name)?$|uuid|server_uid|_file$|_basename$|_index$|^relay_log$|node_name'`,
	"SELECT user, host, plugin FROM mysql.user WHERE user NOT LIKE 'zukhruf%' ORDER BY 1, 2",
	"SHOW GRANTS FOR root", "SELECT * FROM mysql.db WHERE db = 'test'",
	"CHECKSUM TABLE mysql.time_zone, mysql.time_zone_name, mysql.time_zone_transition, mysql.time_zone_transition_type",
	"SELECT CONVERT_TZ('2024-07-01 12:00', 'UTC', 'Europe/Oslo')",
	"SELECT n FROM test.patched", "CHECK TABLE test.patched",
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
			dumper := dumper{ctx: t.Context()}
			dumper.conn, dumper.err = h.As("root", o.Password).DB.Conn(t.Context())
			var view []string
			for _, probe := range serverView {
				view = append(view, dumper.rows(probe)...)
			}
			expect.NoError(t, dumper.err)
			expect.NoError(t, dumper.conn.Close())
			return view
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
