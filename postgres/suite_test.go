//go:build engine

package postgres_test

import (
	"database/sql"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

var subject = leasetest.Subject{
	New: func(t testing.TB, o leasetest.Options) *database.Handle { return postgres.New(t, postgres.Options(o)) },
	Start: func(t testing.TB, o leasetest.Options) *database.Handle {
		return postgres.Start(t, postgres.Options(o))
	},
	Open:      func(dsn string) (*sql.DB, error) { return sql.Open("pgx", dsn) },
	Syntax:    sqlscript.Postgres,
	Admin:     "postgres",
	Databases: "SELECT datname FROM pg_database",
	Templates: true,
}

func TestLeasing(t *testing.T) {
	t.Parallel()
	leasetest.Run(t, subject)
}

func exec(t testing.TB, h *database.Handle, statements string) {
	t.Helper()
	_, err := h.DB.Exec(statements)
	expect.NoError(t, err)
}

// value returns the one value that a query selects, as text.
func value(t testing.TB, h *database.Handle, query string, args ...any) (text string) {
	t.Helper()
	expect.NoError(t, h.DB.QueryRow(query, args...).Scan(&text))
	return text
}

func want(t testing.TB, h *database.Handle, query, text string) {
	t.Helper()
	if got := value(t, h, query); got != text {
		t.Errorf("%s gives %q, want %q", query, got, text)
	}
}
