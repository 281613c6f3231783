package leasetest

import (
	"context"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// testLayers edits and seeds a folder whose first file creates a role. Each file stores a
// random value, which shows whether it has been applied again.
func testLayers(t *testing.T, s *Server) {
	random := "RAND()"
	if s.Syntax == sqlscript.Postgres {
		random = "random()"
	}
	mark := func(file int) string { return fmt.Sprintf("INSERT INTO marks VALUES (%d, %s);", file, random) }
	folder := func(later ...string) schema.Schema {
		files := fstest.MapFS{"1_a.up.sql": {Data: []byte("CREATE ROLE reader; CREATE TABLE marks (file int, mark float8); GRANT SELECT ON marks TO reader;" + mark(1))}}
		for i, script := range later {
			files[fmt.Sprint(i+2, "_a.up.sql")] = &fstest.MapFile{Data: []byte(script)}
		}
		return schema.Files(files)
	}
	marks := func(h *database.Handle) (all []string) {
		rows, err := h.Query(t.Context(), "SELECT mark FROM marks ORDER BY file")
		expect.NoError(t, err)
		for _, row := range rows {
			all = append(all, fmt.Sprint(row["mark"]))
		}
		return all
	}
	first := s.Lease(t, schema.Steps(folder(mark(2)), schema.SQL(mark(10))))
	original := marks(first)
	want := func(what string, migrations schema.Schema, rows, inherited int) {
		t.Helper()
		h := s.Lease(t, migrations)
		got, same := marks(h), 0
		for same < min(len(got), len(original)) && got[same] == original[same] {
			same++
		}
		if h.ContainerID != first.ContainerID || len(got) != rows || same != inherited {
			t.Errorf("%s: got %v on %.12s, want %d rows that start with %d of %v on %.12s", what, got, h.ContainerID, rows, inherited, original, first.ContainerID)
		}
		expect.NoError(t, h.Cleanup(t.Context()))
	}
	spytest.Fails(t, func(t testing.TB) {
		s.Lease(t, schema.Steps(folder(mark(2)), schema.SQL("INSERT INTO missing VALUES (1)")))
	}, "missing")
	for seed := range size(1, 40) { // the full size is more than the server keeps
		want("another seed", schema.Steps(folder(mark(2)), schema.SQL(mark(11+seed))), 3, 2)
	}
	want("a seed that is code", schema.Steps(folder(mark(2)), schema.Func(func(ctx context.Context, h *database.Handle) error {
		_, err := h.DB.ExecContext(ctx, mark(10))
		return err
	})), 3, 2)
	want("no seed", folder(mark(2)), 2, 2)
	want("an added file", schema.Steps(folder(mark(2), mark(3)), schema.SQL(mark(10))), 4, 2)
	want("an edited file", folder(mark(2)+mark(3)), 3, 1)

	if s.Syntax != sqlscript.Postgres {
		return // the rest is the same for all, and another server is slow to start
	}
	h := s.Lease(t, schema.Steps(folder(mark(2)), schema.Migrator("a role", nil, func(ctx context.Context, h *database.Handle) error {
		_, err := h.DB.ExecContext(ctx, "CREATE ROLE writer")
		return err
	})))
	if h.ContainerID == first.ContainerID {
		t.Error("a seed made a role on the server of other schemas")
	}
	want("after a seed with a role", folder(mark(2)), 2, 2)
}
