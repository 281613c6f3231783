//go:build engine

package clickhouse

import (
	"database/sql"
	"testing"
	"time"
)

// TrimLogs lets the external tests trim logs that are not yet large or old.
func TrimLogs(t testing.TB, db *sql.DB, maxBytes int64, lifetime time.Duration) {
	t.Helper()
	if err := trimLogs(t.Context(), db, maxBytes, lifetime); err != nil {
		t.Fatal(err)
	}
}
