//go:build engine

package sqlserver

import (
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// sqlcmd prints its batches, finds two databases, and fails the first drop.
const sqlcmd = `#!/bin/sh
for file; do :; done
[ ! -e /locked ] || exit 1
cat "$file" >>/batches
if grep -q "SELECT name FROM" "$file"; then printf 'zukhruf1_a\nzukhruf1_b\n'; fi
if grep -q "DROP DATABASE" "$file" && [ ! -e /failed ]; then touch /failed; exit 1; fi`

func TestTheReapScriptSendsOurBatchesIntact(t *testing.T) {
	c := docker.Default(t).Start(t, docker.Options{
		Image: "busybox", Command: []string{"sleep", "600"},
		Files: []docker.File{{Target: "/opt/mssql-tools18/bin/sqlcmd", Content: []byte(sqlcmd), Mode: 0o755}},
	})
	if _, err := c.Exec(t.Context(), licensed.Scripts.ReapCommand("0f")...); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Exec(t.Context(), "sh", "-c", licensed.Scripts.Discard, "discard", "0f", "'zukhruf1_c@7'"); err != nil {
		t.Fatal(err)
	}
	sent, err := c.Exec(t.Context(), "sh", "-c", "cat /batches && touch /locked")
	if err != nil {
		t.Fatal(err)
	}
	for batch, want := range map[string]int{
		"DECLARE @name sysname = N'zukhruf1_a'; " + dropSQL:                                              2,
		"DECLARE @name sysname = N'zukhruf1_b'; " + dropSQL:                                              1,
		"DECLARE @name sysname = N'zukhruf1_b'; " + unsealSQL:                                            1,
		"DELETE FROM " + ledger.DatabaseName("sa") + ".dbo.entries WHERE run = '0f' AND state <> 'kept'": 1,

		"UPDATE " + ledger.DatabaseName("sa") + ".dbo.entries SET state = 'used', owner = '', run = '0f' WHERE CONCAT(name, '@', stamp) IN ('zukhruf1_c@7')": 1,
	} {
		quoted := "EXEC (N'" + strings.ReplaceAll(strings.TrimSpace(batch), "'", "''") + "')"
		if got := strings.Count(sent.Stdout, quoted); got != want {
			t.Errorf("sent %d times, want %d: %s\nin:\n%s", got, want, quoted, sent.Stdout)
		}
	}
	if result, _ := c.Exec(t.Context(), licensed.Scripts.ReapCommand("0f")...); result.ExitCode != inventory.LockedOutCode {
		t.Errorf("with its login refused, the script exits with %d", result.ExitCode)
	}
}
