//go:build engine

package mysqlfamily_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// Each of these writes 50 MB to the table $t, or beside it.
var heavyWrites = []string{
	"INSERT INTO $t $rows ; DELETE FROM $t WHERE id > 1",
	"BEGIN ; INSERT INTO $t $rows ; ROLLBACK",
	"INSERT INTO $t $rows",
	"INSERT INTO $t $rows ; UPDATE $t SET pad = REVERSE(pad)", // as much again in the undo log
	"CREATE TEMPORARY TABLE scratch LIKE $t ; INSERT INTO scratch $rows",
}

func TestHeavyTestsLeaveTheServersMemoryAsItWas(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		tests := len(heavyWrites)
		if *leasetest.Soak {
			tests *= 4
		}
		var script strings.Builder
		for i := range tests {
			fmt.Fprintf(&script, "CREATE TABLE t%d (id INT PRIMARY KEY, pad VARBINARY(5000)); INSERT INTO t%[1]d VALUES (1, '');\n", i)
		}
		o := privateOptions(private(t, d))
		o.Schema, o.Memory = schema.SQL(script.String()), 1<<30
		first := d.New(t, o)
		before := megabytesInRAM(t, first)
		cleanup(t, first)

		const rows = "SELECT 2 + thousand.n * 10 + ten.n, CONCAT('a', REPEAT('b', 4999)) FROM " + thousand + ", " + digits + " ten"
		for i := range tests {
			h := d.New(t, o)
			write := strings.NewReplacer("$t", "t"+strconv.Itoa(i), "$rows", rows).Replace(heavyWrites[i%len(heavyWrites)])
			exec(t, h.DB, write)
			cleanup(t, h)
		}

		h := d.New(t, o)
		if h.ContainerID != first.ContainerID {
			t.Fatal("the server has been replaced")
		}
		expect.Eventually(t, func() error {
			exec(t, h.DB, "UPDATE t0 SET id = id + 1") // undo logs are cut back as the server purges
			if now := megabytesInRAM(t, h); now > before+45 {
				return fmt.Errorf("the data folder has grown from %d to %d MB", before, now)
			}
			return nil
		})
	})
}

// megabytesInRAM is the size of the tmpfs that holds the server's data.
func megabytesInRAM(t *testing.T, h *database.Handle) int {
	t.Helper()
	size, err := strconv.Atoi(inServer(t, h, "df -m --output=used "+mysqlfamily.MySQL.Folder.Path+" | tail -n 1"))
	expect.NoError(t, err)
	return size
}
