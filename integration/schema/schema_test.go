package schema_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func nothing(context.Context, *database.Handle) error { return nil }

func planOf(t testing.TB, s schema.Schema) *migration.Plan {
	t.Helper()
	plan, err := migration.Of(s).Plan()
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestOnlySchemasThatGiveOneDatabaseShareAKey(t *testing.T) {
	t.Parallel()
	a, b, code := schema.SQL("a"), schema.SQL("b"), schema.Func(nothing)
	groups := [][]schema.Schema{
		{{}, schema.SQL(" \n"), schema.Steps(), schema.Steps(schema.Schema{})},
		{a, schema.SQL("a"), schema.Steps(a, schema.Schema{}), schema.Substitute(a, nil)},
		{schema.SQL("ab")},
		{schema.Steps(a, b), schema.Steps(schema.Steps(a), b)},
		{schema.Steps(b, a)},
		{folder{"1_a.sql": "a"}.schema(), folder{"1_a.sql": "a", "README.md": "b", "1_a.down.sql": "c"}.schema()},
		{folder{"1_a.sql": "b"}.schema()},
		{folder{"1_a.sql": "a", "tern.conf": ""}.schema()},
		{folder{"1_a/up.sql": "a"}.schema()},
		{folder{"1_a/up.sql": "a", "1_a/metadata.toml": "run_in_transaction = false"}.schema()},
		{folder{"1_a.sql": "a", "tern.conf": "version_table = other"}.schema()},
		{schema.Substitute(a, map[string]string{"a": "b"}), schema.Substitute(schema.SQL("a"), map[string]string{"a": "b"})},
		{schema.Substitute(a, map[string]string{"a": "c"})},
		{schema.Migrator("k", nil, nothing), schema.Migrator("k", nil, nothing)},
		{schema.Migrator("l", nil, nothing)},
		{schema.Migrator("k", folder{"a.go": "a"}.fs(), nothing), schema.Migrator("k", folder{"a.go": "a"}.fs(), nothing)},
		{schema.Migrator("k", folder{"a.go": "b"}.fs(), nothing)},
		{schema.Migrator("k", folder{"b.go": "a"}.fs(), nothing)},
		{code, code, schema.Steps(code)},
		{schema.Func(nothing)},
	}
	owners := map[string]int{}
	for i, group := range groups {
		key := planOf(t, group[0]).Key
		if other, taken := owners[key]; taken {
			t.Errorf("groups %d and %d share a key", other, i)
		}
		owners[key] = i
		for j, s := range group {
			if planOf(t, s).Key != key {
				t.Errorf("schema %d of group %d has another key", j, i)
			}
		}
	}
}

func TestStepsAreSharedAsWidelyAsTheLeastSharedOne(t *testing.T) {
	t.Parallel()
	tool := schema.Migrator("k", nil, nothing)
	for want, s := range map[migration.Scope]schema.Schema{
		migration.AllRuns:    schema.Steps(logTable, schema.Files(embedded)),
		migration.OneRun:     schema.Steps(tool, logTable),
		migration.OneProcess: schema.Steps(tool, schema.Steps(schema.Func(nothing)), logTable),
	} {
		if got := planOf(t, s).Scope; got != want {
			t.Errorf("got scope %d, want %d", got, want)
		}
	}
}

func TestANewValueSeesAnEditThatKeepsTheSizeAndTime(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "1_a.sql")
	var keys []string
	for _, entry := range []string{"a", "b"} {
		if err := errors.Join(os.WriteFile(file, []byte(logs(entry)), 0o600), os.Chtimes(file, time.Unix(1, 0), time.Unix(1, 0))); err != nil {
			t.Fatal(err)
		}
		s := schema.Steps(logTable, schema.Files(os.DirFS(dir)))
		keys = append(keys, planOf(t, s).Key)
		wantColumn(t, mustApply(t, s), readLog, entry)
	}
	if keys[0] == keys[1] {
		t.Error("the edit did not change the key")
	}
}

func TestAValueAppliesTheContentThatItsKeyNames(t *testing.T) {
	t.Parallel()
	fsys := fstest.MapFS{}
	s := schema.Steps(logTable, schema.Files(fsys))
	_, err := apply(t, s)
	expect.ErrorContains(t, err, "no .sql file")
	fsys["1_a.sql"] = &fstest.MapFile{Data: []byte(logs("a"))}
	planOf(t, s)
	fsys["1_a.sql"].Data = []byte(never)
	wantColumn(t, mustApply(t, s), readLog, "a")
}

func TestCodeRunsInItsPlaceOnAPoolOfItsOwn(t *testing.T) {
	t.Parallel()
	var given *database.Handle
	closing := schema.Migrator("k", nil, func(ctx context.Context, h *database.Handle) error {
		_, err := h.DB.ExecContext(ctx, logs("a"))
		return errors.Join(err, h.DB.Close())
	})
	leaving := schema.Func(func(ctx context.Context, h *database.Handle) error {
		given = h
		_, err := h.DB.ExecContext(ctx, logs("c"))
		return err
	})
	wantColumn(t, mustApply(t, schema.Steps(logTable, closing, schema.SQL(logs("b")), leaving)), readLog, "a b c")
	expect.ErrorContains(t, given.DB.PingContext(t.Context()), "closed")
}

func TestBadCodeIsNamed(t *testing.T) {
	t.Parallel()
	failing := func(context.Context, *database.Handle) error { return errors.New("boom") }
	for want, s := range map[string]schema.Schema{
		"schema.Migrator: the key is empty":        schema.Migrator("", nil, nothing),
		`schema.Migrator "k": the function is nil`: schema.Migrator("k", nil, nil),
		`schema.Migrator "k": reading the folder`:  schema.Migrator("k", os.DirFS("no-such-folder"), nothing),
		`schema.Migrator "k": boom`:                schema.Migrator("k", nil, failing),
		"schema.Func: the function is nil":         schema.Func(nil),
		"schema.Func: boom":                        schema.Func(failing),
	} {
		_, err := apply(t, s)
		expect.ErrorContains(t, err, want)
	}
}

func TestStatementsShowsTheUpDirectionOfEveryStep(t *testing.T) {
	t.Parallel()
	// A dialect tells what belongs to the whole server by how a statement starts.
	block := schema.SQL("-- +goose Up\n-- +goose StatementBegin\nSELECT 1;\nCREATE USER b;\n-- +goose StatementEnd")
	var got []string
	for s, err := range planOf(t, schema.Steps(schema.SQL("CREATE ROLE a"), schema.Func(nothing), schema.Files(embedded), block)).Statements(sqlscript.Postgres) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s:%d %s", s.File, s.Line, s.SQL))
	}
	want := []string{
		"schema.SQL:1 CREATE ROLE a",
		"testdata/embedded/1_fruit.sql:2 CREATE TABLE fruit (name TEXT)",
		"testdata/embedded/2_fig.sql:2 INSERT INTO fruit VALUES ('fig')",
		"schema.SQL:3 SELECT 1",
		"schema.SQL:4 CREATE USER b",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheWorkloadPassesOnlyOnAFreshDatabase(t *testing.T) {
	t.Parallel()
	w := workload.Workload{Syntax: sqlscript.SQLite, Tables: 3, Rows: 1001}
	for _, s := range []schema.Schema{schema.SQL(w.Script()), schema.Files(w.Files())} {
		h := mustApply(t, s)
		if err := w.Test(t.Context(), h.DB); err != nil {
			t.Error(err)
		}
		expect.ErrorContains(t, w.Test(t.Context(), h.DB), "t2 has 1003 rows")
	}
}

// BenchmarkKey measures what identifying a schema adds to each test.
func BenchmarkKey(b *testing.B) {
	for _, tables := range []int{40, 1000} {
		w := workload.Workload{Syntax: sqlscript.Postgres, Tables: tables}
		dir, script := b.TempDir(), w.Script()
		if err := os.CopyFS(dir, w.Files()); err != nil {
			b.Fatal(err)
		}
		kept := schema.Files(os.DirFS(dir))
		for _, c := range []struct {
			name string
			make func() schema.Schema
		}{
			{"kept value", func() schema.Schema { return kept }},
			{"new SQL", func() schema.Schema { return schema.SQL(script) }},
			{"new Files", func() schema.Schema { return schema.Files(os.DirFS(dir)) }},
			{"new embedded Files", func() schema.Schema { return schema.Files(embedded) }},
		} {
			b.Run(fmt.Sprintf("%d/%s", tables, c.name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := migration.Of(c.make()).Plan(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkRead reads and parses a dump. Its MB/s, and its bytes for each byte
// of the dump, are the same at both sizes.
func BenchmarkRead(b *testing.B) {
	for _, rows := range []int{10_000, 1_000_000} {
		dump := workload.Workload{Syntax: sqlscript.Postgres, Tables: 3, Rows: rows}.Script()
		fsys := folder{"dump.sql": dump}.fs()
		b.Run(fmt.Sprintf("%dKiB", len(dump)>>10), func(b *testing.B) {
			b.SetBytes(int64(len(dump)))
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range planOf(b, schema.Files(fsys)).Statements(sqlscript.Postgres) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
