//go:build engine

package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var oneTable = schema.SQL("CREATE TABLE t (n int)")

func TestWhatATestDoesToTheServerReachesNoLaterTestOrRun(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	change := func(t *testing.T, statement string) {
		h := server.Lease(t, oneTable)
		want(t, h, "SELECT count(*) || current_setting('search_path') || current_setting('work_mem') FROM t", `0"$user", public4MB`)
		want(t, h, "SELECT (SELECT count(*) FROM pg_roles WHERE rolname !~ '^pg_') + (SELECT count(*) FROM pg_replication_slots)", "1")
		exec(t, h, statement)
		expect.NoError(t, h.Cleanup(t.Context()))
	}
	start := server.Child(t, change)
	for _, statement := range []string{
		"ALTER ROLE CURRENT_USER SET search_path = elsewhere",
		"ALTER ROLE CURRENT_USER PASSWORD 'changed'",
		"SELECT pg_create_physical_replication_slot('standby')",
		"ALTER SYSTEM SET work_mem = '9MB'",
		"CREATE ROLE app",
	} {
		change(t, statement)
	}
	change(t, "DROP DATABASE postgres WITH (FORCE)") // while this run lives, so that no reaper helps the next process
	for _, statement := range []string{"CREATE ROLE app", "ALTER ROLE CURRENT_USER PASSWORD 'changed'", "SELECT 1"} {
		start(statement).Finish()
	}
	expect.Eventually(t, func() error {
		if left := server.Containers(t); len(left) != 1 {
			return fmt.Errorf("there are %d servers", len(left))
		}
		return nil
	})
}

func TestASettingThatATestPutsBackCostsNoServerAndStaysInNoSpare(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	first := server.Lease(t, oneTable)
	for range 8 {
		h := server.Lease(t, oneTable)
		want(t, h, "SHOW search_path", `"$user", public`)
		if h.ContainerID != first.ContainerID {
			t.Fatal("the server was replaced")
		}
		// The next spare is being made meanwhile.
		exec(t, h, "ALTER ROLE CURRENT_USER SET search_path = elsewhere")
		exec(t, h, "SELECT pg_sleep(0.1)")
		exec(t, h, "ALTER ROLE CURRENT_USER RESET search_path")
		expect.NoError(t, h.Cleanup(t.Context()))
	}
}

func TestCodeThatChangesASettingIsNeverSeenByOtherTests(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	running := server.Lease(t, schema.Schema{})
	h := server.Lease(t, schema.Func(func(ctx context.Context, h *database.Handle) error {
		own, err := subject.Open(h.DSN) // as a migration tool would
		if err != nil {
			return err
		}
		defer own.Close()
		if _, err := own.ExecContext(ctx, "/* tuning */ ALTER SYSTEM SET work_mem = '7MB'"); err != nil {
			panic(err)
		}
		want(t, running, "SELECT count(*) FROM pg_file_settings WHERE name = 'work_mem'", "0")
		_, err = own.ExecContext(ctx, "SELECT pg_reload_conf()")
		return err
	}))
	expect.Eventually(t, func() error { // a reload is a signal
		if got := value(t, h, "SHOW work_mem"); got != "7MB" {
			return fmt.Errorf("work_mem is %s", got)
		}
		return nil
	})
	if later := server.Lease(t, schema.Schema{}); later.ContainerID != running.ContainerID {
		t.Error("the common server was replaced")
	}
}

func TestASchemaThatHidesItsRoleSpoilsOnlyOneCommonServer(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	start := server.Child(t, func(t *testing.T, _ string) {
		h := server.Lease(t, schema.SQL("DO $$ BEGIN EXECUTE 'CREATE ' || 'ROLE hidden'; END $$"))
		want(t, h, "SELECT count(*) FROM pg_roles WHERE rolname = 'hidden'", "1")
	})
	start("").Finish()
	common := server.Lease(t, schema.Schema{})
	start("").Finish()
	want(t, common, "SELECT count(*) FROM pg_roles WHERE rolname = 'hidden'", "0")
}

func TestAFailedTestIsShownItsOwnLinesAndThatTheServerIsFull(t *testing.T) {
	t.Parallel()
	o := subject.Private(t).Options(schema.Schema{})
	o.Memory = 512 << 20
	log := spytest.Fails(t, func(spy testing.TB) {
		h, other := subject.New(spy, o), subject.New(t, o)
		_, _ = other.DB.Exec("SELECT * FROM a_neighbours_mistake")
		exec(spy, h, "SELECT * FROM\nmy_mistake")
	}, "the server's log for database", "STATEMENT:  SELECT * FROM", "my_mistake")
	if strings.Contains(log, "a_neighbours_mistake") || strings.Contains(log, "Options.Memory") {
		t.Errorf("the log has more than the test's own lines:\n%s", log)
	}
	spytest.Fails(t, func(t testing.TB) {
		exec(t, subject.New(t, o), `CREATE UNLOGGED TABLE big (b text); ALTER TABLE big ALTER b SET STORAGE EXTERNAL;
			INSERT INTO big SELECT repeat('x', 1 << 20) FROM generate_series(1, 1000)`)
	}, "Options.Memory")
}

// The image's sleep notes each call, and a minute of it passes at once after the test has made /tmp/hurry.
func TestAnIdleServerStopsByItself(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	server.BuildImage(t, fromDefault+"COPY sleep /usr/local/sbin/\n", map[string]string{"sleep": `#!/bin/sh
echo "$1" >>/tmp/slept
[ "$1" = 60 ] || exec /bin/sleep 0.1
until [ -e /tmp/hurry ]; do /bin/sleep 0.2; done`})
	e := engine.Of(docker.Default(t))
	inside := func(t *testing.T, h *database.Handle, script string) string {
		out, err := sharedserver.OnServer(t.Context(), e, h.ContainerID, []string{"sh", "-c", script})
		expect.NoError(t, err)
		return string(out)
	}
	outlast := func(t *testing.T, h *database.Handle, sleeps int) {
		expect.Eventually(t, func() error {
			if got := strings.Count(inside(t, h, "cat /tmp/slept"), "\n"); got <= sleeps {
				return fmt.Errorf("the server has slept %d times, or has stopped", got)
			}
			return nil
		})
	}
	t.Run("AfterAnHourWithNoTest", func(t *testing.T) {
		h := server.Lease(t, oneTable)
		inside(t, h, "touch /tmp/hurry")
		outlast(t, h, 62)
		want(t, h, "SELECT count(*) FROM t", "0")
		expect.NoError(t, h.Cleanup(t.Context()))
		server.WantGone(t, h.ContainerID)
	})
	t.Run("UnlessItHoldsAKeptDatabase", func(t *testing.T) {
		h := server.Lease(t, oneTable)
		inLedger := "psql -U postgres -d " + ledger.DatabaseName("postgres") + " -c "
		inside(t, h, inLedger+`"INSERT INTO zukhruf.ledger VALUES ('k', 'k', 'kept', '', '', 'other', 0, 0, '')"`)
		expect.NoError(t, h.Cleanup(t.Context()))
		expect.NoError(t, sharedserver.Retire(t.Context(), e, h.ContainerID)) // which waits for one idle round, and not for sixty
		outlast(t, h, 12)
		inside(t, h, inLedger+`"DELETE FROM zukhruf.ledger WHERE id = 'k'"`)
		server.WantGone(t, h.ContainerID)
	})
}
