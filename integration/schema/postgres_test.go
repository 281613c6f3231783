//go:build engine

package schema_test

import (
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func newPostgres(t testing.TB, s schema.Schema) *database.Handle {
	t.Helper()
	return postgres.New(t, postgres.Options{Schema: s})
}

func pgClient(t testing.TB, h *database.Handle, stdin, program string, args ...string) string {
	t.Helper()
	return inServer(t, h, stdin, append([]string{program, "-h", "127.0.0.1", "-U", h.User, "-d", h.Name}, args...)...)
}

var restrictKey = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

func pgState(t testing.TB, h *database.Handle) string {
	t.Helper()
	return restrictKey.ReplaceAllString(pgClient(t, h, "", "pg_dump", "--no-owner"), "")
}

func TestPostgresScriptsAndDumpsGiveWhatPsqlGives(t *testing.T) {
	t.Parallel()
	script := readFile(t, "testdata/postgres/shop.sql")
	original := newPostgres(t, schema.Schema{})
	pgClient(t, original, script, "psql", "-v", "ON_ERROR_STOP=1")
	want := pgState(t, original)
	for name, content := range map[string]string{
		"the script":        script,
		"pg_dump":           pgClient(t, original, "", "pg_dump", "--no-owner", "--restrict-key=k"),
		"pg_dump --create":  pgClient(t, original, "", "pg_dump", "--no-owner", "--restrict-key=k", "--create", "--clean"),
		"pg_dump --inserts": pgClient(t, original, "", "pg_dump", "--no-owner", "--restrict-key=k", "--inserts", "--clean", "--if-exists"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newPostgres(t, folder{"structure.sql": content}.schema())
			if diff := cmp.Diff(want, pgState(t, h)); diff != "" {
				t.Error(diff)
			}
			wantColumn(t, h, "SHOW search_path", `"$user", public`)
		})
	}
}

func TestOnPostgresTheTestsDatabaseStandsForTheOneThatTheFilesMake(t *testing.T) {
	t.Parallel()
	h := newPostgres(t, schema.SQL(`DROP DATABASE IF EXISTS shop; CREATE DATABASE shop;
		ALTER DATABASE shop SET search_path = shop;
		\c shop
		CREATE SCHEMA shop; CREATE TABLE item (); CREATE TABLE shop.other ();`))
	wantColumn(t, h, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND schemaname = 'shop' ORDER BY 1", "item other")
	wantColumn(t, h, "SELECT datname FROM pg_database WHERE datname = 'shop'", "")
	spytest.Fails(t, func(spy testing.TB) { newPostgres(spy, schema.SQL(`\connect postgres`)) }, `\connect switches database`)
}

func TestOnPostgresTheVersionTableStaysInItsSchema(t *testing.T) {
	t.Parallel()
	for query, files := range map[string]folder{
		"SELECT version FROM public.schema_migrations": {
			"1_a.up.sql": "CREATE SCHEMA app; SET search_path = app;",
			"2_b.up.sql": "CREATE TABLE seen AS TABLE public.schema_migrations; SET ROLE pg_monitor",
		},
		"SELECT max(version) FROM public.schema_migrations": {"1_a.sql": "-- migrate:up\nDROP SCHEMA public CASCADE; CREATE SCHEMA public", "2_b.sql": "-- migrate:up"},
		"SELECT version FROM app.history":                   {"1_a.sql": "CREATE SCHEMA app", "2_b.sql": "", "tern.conf": "[database]\n# version_table = no\nversion_table = app.History\n"},
	} {
		wantColumn(t, newPostgres(t, files.schema()), query, "2")
	}
}

func TestPostgresSettingsLastAsLongAsTheirToolKeepsThem(t *testing.T) {
	t.Parallel()
	const (
		set    = "CREATE SCHEMA app; SET search_path = app;\n"
		create = "CREATE TABLE second ();"
	)
	for name, c := range map[string]struct {
		files folder
		want  string
	}{
		"golang-migrate":      {folder{"1_a.up.sql": set, "2_b.up.sql": create}, "app"},
		"Flyway":              {folder{"V1__a.sql": set, "V2__b.sql": create}, "public"},
		"tern":                {folder{"1_a.sql": set + "---- create above / drop below ----\n", "2_b.sql": create}, "public"},
		"tern, by a function": {folder{"1_a.sql": "CREATE SCHEMA app; SELECT set_config('search_path', 'app', false)", "2_b.sql": create, "tern.conf": ""}, "public"},
		"a dump":              {folder{"1_a.sql": "SELECT pg_catalog.set_config('search_path', '', false);", "2_b.sql": create}, "public"},
		"SET LOCAL":           {folder{"1_a.sql": "CREATE SCHEMA app; SET LOCAL search_path = app;" + create}, "app"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantColumn(t, newPostgres(t, c.files.schema()), "SELECT schemaname FROM pg_tables WHERE tablename = 'second'", c.want)
		})
	}
}

func TestPostgresStatementsThatRefuseATransactionRunOutsideTheFiles(t *testing.T) {
	t.Parallel()
	h := newPostgres(t, folder{"1_a.up.sql": `
		CREATE TEMP TABLE scratch ON COMMIT DROP AS SELECT 1 AS id;
		CREATE TABLE t AS SELECT * FROM scratch;
		CREATE UNIQUE INDEX CONCURRENTLY one ON t (id);
		CREATE INDEX CONCURRENTLY two ON t (id);
		REINDEX (VERBOSE) INDEX CONCURRENTLY one;
		DROP INDEX CONCURRENTLY two;
		CREATE TABLE whole (id int) PARTITION BY LIST (id);
		CREATE TABLE part PARTITION OF whole FOR VALUES IN (1);
		ALTER TABLE whole DETACH PARTITION part CONCURRENTLY;
		CREATE TYPE e AS ENUM (); ALTER TYPE e ADD VALUE 'a'; SELECT 'a'::e;
		COMMIT; VACUUM t; BEGIN;
		INSERT INTO t VALUES (2);`,
	}.schema())
	wantColumn(t, h, "SELECT indexname FROM pg_indexes WHERE tablename = 't'", "one")
	wantColumn(t, h, "SELECT id FROM t ORDER BY id", "1 2")
}

func TestAPostgresFailureIsAtItsLine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		want   []string
	}{
		"inside a statement": {"SELECT 1;\nCREATE TABLE t (\n  éé int,\n  b nope\n);", []string{"1_a.sql:4:", `type "nope" does not exist`}},
		"a duplicate row":    {workload.SeedRows(5000, 4321, "2, ''"), []string{"1_a.sql:4321:", "duplicate key", "(id)=(2)"}},
		"a malformed row":    {workload.SeedRows(5000, 4321, "1,\n,"), []string{"1_a.sql:4322:", "syntax error"}},
		"a row of COPY":      {"CREATE TABLE t (a int);\nCOPY t FROM stdin;\n1\nx\n\\.\n", []string{"1_a.sql:4:", "invalid input syntax"}},
		"inside a block":     {"-- +goose Up\n-- +goose StatementBegin\nSELECT 1;\nSELECT nope;\n-- +goose StatementEnd\n", []string{"1_a.sql:4:", "nope"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The second acquisition would pass if the first left half a template.
			for range 2 {
				spytest.Fails(t, func(t testing.TB) { newPostgres(t, folder{"1_a.sql": c.script}.schema()) }, c.want...)
			}
		})
	}
}

func TestQueryOnPostgresTellsTextFromBinary(t *testing.T) {
	t.Parallel()
	got, err := newPostgres(t, schema.Schema{}).Query(t.Context(),
		`SELECT 'a' AS text, '\x00'::bytea AS data, '{}'::jsonb AS json, '<a/>'::xml AS xml, 1.50 AS exact, NULL AS missing, '00000000-0000-0000-0000-000000000001'::uuid AS id`)
	want := []map[string]any{{"text": "a", "data": []byte{0}, "json": "{}", "xml": "<a/>", "exact": "1.50", "missing": nil, "id": "00000000-0000-0000-0000-000000000001"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

// A file's statements are sent together with its BEGIN and COMMIT.
func TestPostgresStatementsThatAreSentTogetherStayApart(t *testing.T) {
	t.Parallel()
	h := newPostgres(t, folder{"1_a.up.sql": `CREATE TABLE notes (body text) -- before the semicolon
		; SET standard_conforming_strings = off; ALTER TABLE notes ALTER body SET DEFAULT '\x41';
		INSERT INTO notes DEFAULT VALUES -- and with none`}.schema())
	wantColumn(t, h, "SELECT body FROM notes", "A")

	h = newPostgres(t, folder{"1_a.up.sql": `BEGIN; CREATE TABLE times AS SELECT now(); COMMIT AND CHAIN;
		INSERT INTO times VALUES (now()); COMMIT`}.schema())
	wantColumn(t, h, "SELECT count(DISTINCT now)::text FROM times", "2")

	const table = "CREATE TABLE a (id int UNIQUE DEFERRABLE INITIALLY DEFERRED);\n"
	for script, want := range map[string]string{
		"CREATE TABLE a (id missing);\nDROP TABLE a":                "1_a.up.sql:1: ",
		table + "DROP TABLE missing;\nDROP TABLE a":                 "1_a.up.sql:2: ",
		table + "CREATE TABLE b (\nid int,,\nn int);\nDROP TABLE a": "1_a.up.sql:3: ",
		table + "COMMENT ON TABLE a IS 'caf\xe9';\nDROP TABLE a":    "1_a.up.sql:2: ERROR: invalid byte sequence",
		table + "INSERT INTO a VALUES (1), (1)":                     "1_a.up.sql:2: committing after this statement",
	} {
		spytest.Fails(t, func(spy testing.TB) { newPostgres(spy, folder{"1_a.up.sql": script}.schema()) }, want)
	}
}
