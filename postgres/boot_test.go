//go:build engine

package postgres_test

import (
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// patchEntrypoint makes the entrypoint source /patch.sh in place of its init scripts.
const patchEntrypoint = `
RUN sed -i -E 's/^\s*(run_init_folder|docker_process_init_files .*initdb.d.*)$/. \/patch.sh/' /usr/local/bin/docker-entrypoint.sh
COPY patch.sh /`

// The image's entrypoint does more than the official one, with no init script, so its waits
// are still shortened. It notes in a table whether they were.
func TestAShortenedBootStillRunsAChangedEntrypoint(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	server.BuildImage(t, fromDefault+patchEntrypoint, map[string]string{"patch.sh": `
if pg_ctl -w start -D /missing; then exit 1; fi
psql -c "CREATE UNLOGGED TABLE patched AS SELECT '$(type -t pg_ctl)' AS pg_ctl" -c "ALTER SYSTEM SET max_prepared_transactions = 3"
`})
	for bashEnv, kind := range map[string]string{"": "function", "/dev/null": "file"} {
		o := server.Options(schema.Schema{})
		o.Env = map[string]string{"BASH_ENV": bashEnv}
		// The row shows that the temporary server stopped cleanly, and the setting that another took its place.
		want(t, subject.New(t, o), "SELECT pg_ctl || ' ' || current_setting('max_prepared_transactions') FROM patched", kind+" 3")
	}
}

// A later release of the official entrypoint may have work for its temporary server.
func TestTheOfficialImagesTemporaryServerStartsIfItGetsWork(t *testing.T) {
	t.Parallel()
	functions := expect.Value(postgres.BootFunctions(sqldb.Config{Image: "postgres:18", Database: "postgres"}))(t)
	server := subject.Private(t)
	server.BuildImage(t, fromDefault+patchEntrypoint+"\nCOPY functions /\nENV BASH_ENV=/functions zukhruf_scratch=/tmp", map[string]string{
		"functions": functions,
		"patch.sh": `
[[ ! -e $PGDATA/postmaster.pid ]] || exit 1
answer=$(psql -Atc 'SELECT 6 * 7')
psql --set answer="$answer" --set owner=postgres <<<'CREATE UNLOGGED TABLE patched AS SELECT :answer AS n'
`,
	})
	want(t, server.Lease(t, schema.Schema{}), "SELECT n::text FROM patched", "42")
}

func TestTheOfficialImageStartsATemporaryServerOnlyToCreateADatabase(t *testing.T) {
	t.Parallel()
	for name, wantStarts := range map[string]int{"postgres": 1, "shop": 2} {
		o := subject.Private(t).Options(schema.Schema{})
		o.Database = name
		h := subject.New(t, o)
		want(t, h, "SELECT datname FROM pg_database WHERE datname = '"+name+"'", name)
		var log strings.Builder
		expect.NoError(t, leasetest.Engine(t).CopyLogs(t.Context(), h.ContainerID, false, client.ContainerLogsOptions{}, &log, &log))
		expect.Equal(t, "the number of servers started for "+name, strings.Count(log.String(), "starting PostgreSQL"), wantStarts)
	}
}
