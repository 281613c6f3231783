package duckdb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/duckdb"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestParallelTestsEachGetAFreshMigratedDatabase(t *testing.T) {
	t.Parallel()
	w := workload.Workload{Syntax: sqlscript.DuckDB, Tables: 5, Rows: 10}
	migrations := schema.Files(w.Files())
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			expect.NoError(t, w.Test(t.Context(), duckdb.New(t, duckdb.Options{Schema: migrations}).DB))
		})
	}
}

func TestAllPooledConnectionsSeeOneDatabaseThatOutlivesThem(t *testing.T) {
	t.Parallel()
	h := duckdb.New(t, duckdb.Options{})
	h.DB.SetMaxIdleConns(0)
	_, err := h.DB.Exec("CREATE TABLE visits (n INTEGER)")
	expect.NoError(t, err)
	for want := range 3 {
		conn, err := h.DB.Conn(t.Context())
		expect.NoError(t, err)
		defer conn.Close()
		var got int
		expect.NoError(t, conn.QueryRowContext(t.Context(), "INSERT INTO visits SELECT count(*) FROM visits RETURNING n").Scan(&got))
		if got != want {
			t.Errorf("connection %d sees %d rows", want, got)
		}
	}
}

func TestASchemaMayCloseItsPool(t *testing.T) {
	t.Parallel()
	h := duckdb.New(t, duckdb.Options{Schema: schema.Func(func(ctx context.Context, h *database.Handle) error {
		_, err := h.DB.ExecContext(ctx, "CREATE TABLE kept AS SELECT 'text' AS a, NULL AS b, 'x'::BLOB AS c")
		return errors.Join(err, h.DB.Close())
	})})
	if rows, err := h.Query(t.Context(), "FROM kept"); fmt.Sprint(rows) != "[map[a:text b:<nil> c:[120]]]" {
		t.Errorf("got %v, %v", rows, err)
	}
}

func spillFolder(t testing.TB, h *database.Handle) string {
	var dir string
	expect.NoError(t, h.DB.QueryRow("SELECT current_setting('temp_directory')").Scan(&dir))
	_, err := os.Stat(filepath.Dir(dir))
	expect.NoError(t, err)
	return dir
}

func wantGone(t *testing.T, spill string) {
	t.Helper()
	if _, err := os.Stat(filepath.Dir(spill)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory of %s: %v", spill, err)
	}
}

func TestCleanupIsRepeatableAndALeakedTransactionDoesNotBlockIt(t *testing.T) {
	t.Parallel()
	h := duckdb.New(t, duckdb.Options{})
	spill := spillFolder(t, h)
	leaked, err := h.DB.Begin()
	expect.NoError(t, err, h.Cleanup(t.Context()), h.Cleanup(t.Context()), leaked.Rollback())
	if h.DB.Ping() == nil {
		t.Error("the database still answers")
	}
	wantGone(t, spill)
}

func TestAFailedSchemaIsNamedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	var spill string
	look := schema.Func(func(_ context.Context, h *database.Handle) error { spill = spillFolder(t, h); return nil })
	spytest.Fails(t, func(t testing.TB) {
		duckdb.New(t, duckdb.Options{Schema: schema.Steps(look, schema.SQL("FROM missing"))})
	}, "applying the schema", "missing does not exist")
	wantGone(t, spill)
}

func TestTheDSNNeverOpensAnotherDatabase(t *testing.T) {
	t.Parallel()
	if _, err := sql.Open("duckdb", duckdb.New(t, duckdb.Options{}).DSN); err == nil || !strings.Contains(err.Error(), "use the handle's DB") {
		t.Errorf("got %v", err)
	}
}

func TestAPassingTestPrintsNothing(t *testing.T) {
	t.Parallel()
	childtest.Silent(t, childtest.Command(t, func(t *testing.T) {
		duckdb.New(t, duckdb.Options{Schema: schema.SQL("CREATE TABLE t (a INTEGER)")})
	}))
}
