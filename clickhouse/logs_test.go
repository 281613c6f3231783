//go:build engine

package clickhouse_test

import (
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
)

func TestOnlyTheOldRowsOfALargeLogAreTrimmed(t *testing.T) {
	t.Parallel()
	h := clickhouse.Start(t, clickhouse.Options{Image: image})
	mustExec(t, h, "CREATE TABLE system.busy_log (event_time DateTime, age UInt64) ENGINE = MergeTree ORDER BY event_time")
	mustExec(t, h, "INSERT INTO system.busy_log SELECT now() - age * 3600 AS event_time, number AS age FROM numbers(5)")

	clickhouse.TrimLogs(t, h.DB, 1<<20, time.Minute)
	if got := ask(t, h.DSN, "SELECT count() FROM system.mutations WHERE table = 'busy_log'"); got != "0" {
		t.Errorf("a small log was trimmed %s times", got)
	}
	clickhouse.TrimLogs(t, h.DB, 0, 90*time.Minute)
	eventually(t, "only the last 90 minutes are left", func() bool {
		return ask(t, h.DSN, "SELECT toString(arraySort(groupArray(age))) FROM system.busy_log") == "[0,1]"
	})
}
