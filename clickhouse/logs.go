package clickhouse

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

const (
	// maxLogBytes is the size from which a system log table is trimmed.
	maxLogBytes = 16 << 20
	// logLifetime is how long a trimmed table keeps its rows.
	logLifetime = 10 * time.Minute
)

// trimLogs deletes old rows from the large log tables of a shared server, such
// as system.query_log, which would otherwise fill its memory. A TTL in the
// configuration would keep an image that sets a log's engine from starting.
func trimLogs(ctx context.Context, db *sql.DB, maxBytes int64, lifetime time.Duration) error {
	tables, err := column(ctx, db, `SELECT table FROM system.parts
		WHERE database = 'system' AND active AND table LIKE '%log' GROUP BY table HAVING sum(bytes_on_disk) > ?`, maxBytes)
	if err != nil {
		return fmt.Errorf("measuring the system logs: %w", err)
	}
	for _, table := range tables {
		if err := trimLog(ctx, db, table, int64(lifetime.Seconds())); err != nil {
			return fmt.Errorf("trimming system.%s: %w", table, err)
		}
	}
	return nil
}

func trimLog(ctx context.Context, db *sql.DB, table string, seconds int64) error {
	timeColumn := "event_time"
	if table == "opentelemetry_span_log" {
		timeColumn = "toDateTime(intDiv(finish_time_us, 1000000))"
	}
	// A delete rewrites the table, so it waits until rows are twice as old as they may be.
	var now, overdue int64
	err := db.QueryRowContext(ctx, "SELECT toInt64(toUnixTimestamp(now())), toInt64(countIf("+timeColumn+" <= now() - ?)) FROM system."+quote(table), 2*seconds).Scan(&now, &overdue)
	if err == nil && overdue > 0 {
		_, err = db.ExecContext(ctx, "ALTER TABLE system."+quote(table)+" DELETE WHERE "+timeColumn+" <= toDateTime(?)", now-seconds)
	}
	return err
}
