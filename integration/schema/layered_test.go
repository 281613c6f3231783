//go:build engine

package schema_test

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily/viamysql"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// A growing dialect says how to generate folders for a server, and how to compare their databases.
// In its SQL, # stands for a number that is unique within a schema.
type growing struct {
	new       func(testing.TB, schema.Schema) *database.Handle
	state     func(testing.TB, *database.Handle) string
	migration migration.Dialect
	tools     []layout

	// first makes the table origin, whose one random value shows which template a database comes from.
	first string
	// probe ends each file, and stores what it can see of its session.
	probe string
	// common statements let the next file run alone. Rare ones may not.
	common, rare []string
}

// A layout is the format of a tool's file names, and what its files start and end with.
type layout struct{ name, header, footer string }

var (
	anyServersTools = []layout{
		{"%d_a.sql", "-- +goose Up\n", ""}, {"%d_a.up.sql", "", ""}, {"V%d__a.sql", "", ""}, {"%d_a.sql", "", ""},
		{"%03d_a.sql", "-- migrate:up\n", "-- migrate:down\n"}, {"%d_a.sql", "-- +migrate Up\n", ""},
	}
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?`)
)

func TestOnPostgresALayeredDatabaseEqualsOneAppliedFromNothing(t *testing.T) {
	t.Parallel()
	ownName := func(format string) string {
		return "DO $$ BEGIN EXECUTE format('" + format + "', current_database()); END $$"
	}
	growing{
		new: newPostgres, migration: migration.Dialect{Syntax: sqlscript.Postgres},
		state: func(t testing.TB, h *database.Handle) string {
			dump := restrictKey.ReplaceAllString(pgClient(t, h, "", "pg_dump", "--create"), "")
			return databaseName.ReplaceAllString(strings.ReplaceAll(dump, h.Name, "db"), "a template")
		},
		tools: append([]layout{{"%d_a.sql", "", "---- create above / drop below ----\n"}}, anyServersTools...),
		first: "CREATE TABLE origin AS SELECT random() AS mark; CREATE SCHEMA app; CREATE TABLE seen (id serial, what text); CREATE TYPE mood AS ENUM ()",
		probe: "INSERT INTO public.seen (what) VALUES (concat_ws(' ', #, current_setting('search_path'), current_setting('app.x', true), " +
			"current_setting('work_mem'), to_regclass('scratch'), (SELECT count(*) FROM pg_prepared_statements WHERE from_sql)))",
		common: []string{
			"CREATE TABLE t# (id serial PRIMARY KEY, n int CHECK (n > 0)); INSERT INTO t# (n) VALUES (1), (2); DELETE FROM t# WHERE n = 1",
			"ALTER TABLE public.seen ADD c# int DEFAULT #", "ALTER TABLE public.seen ADD d# int; ALTER TABLE public.seen DROP d#",
			"CREATE INDEX ON public.seen (what)", "CREATE VIEW v# AS SELECT * FROM public.seen", "ALTER TYPE public.mood ADD VALUE 'm#'",
			"UPDATE public.seen SET what = what || '!' WHERE id % 2 = 0", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC",
			"ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO PUBLIC", ownName("REVOKE TEMP ON DATABASE %I FROM PUBLIC"),
			"SET search_path = app, public", "SET app.x = #", "RESET ALL", "SET work_mem = '#MB'",
		},
		rare: []string{
			"CREATE TEMP TABLE IF NOT EXISTS scratch ()", "SELECT set_config('app.x', '#', false)", "PREPARE p# AS SELECT 1",
			ownName("ALTER DATABASE %I SET work_mem = ''#MB''"), ownName("ALTER DATABASE %I SET search_path = app, public"),
			"INSERT INTO public.seen (what) VALUES (current_database())", "DELETE FROM public.seen WHERE what = current_database()",
			"SELECT pg_catalog.set_config('search_path', '', false); SET search_path = public", "SET LOCAL app.x = #",
		},
	}.test(t, 3)
}

func TestOnMySQLALayeredDatabaseEqualsOneAppliedFromNothing(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		growing{
			new: f.new, migration: viamysql.Dialect, tools: anyServersTools,
			state: func(t testing.TB, h *database.Handle) string {
				return databaseName.ReplaceAllString(f.state(t, h), "a template") + column(t, h, "SELECT @@collation_database")
			},
			first: "CREATE TABLE origin AS SELECT RAND() AS mark; CREATE TABLE seen (id int AUTO_INCREMENT PRIMARY KEY, what text); " +
				"CREATE TABLE child (a int, b int, FOREIGN KEY (a) REFERENCES seen (id))",
			probe: "INSERT INTO seen (what) VALUES (CONCAT_WS(' ', #, @x, @@foreign_key_checks, @@sql_mode, @@collation_connection))",
			common: []string{
				"CREATE TABLE t# (id int AUTO_INCREMENT PRIMARY KEY, s varchar(9)); INSERT INTO t# (s) VALUES ('a'), ('b'); DELETE FROM t# WHERE s = 'b'",
				"ALTER TABLE seen ADD c# varchar(9) DEFAULT '#'", "CREATE INDEX i# ON child (a, b)", "ALTER TABLE child ADD FOREIGN KEY (b) REFERENCES seen (id)",
				"CREATE VIEW v# AS SELECT * FROM seen", "CREATE TRIGGER g# BEFORE INSERT ON seen FOR EACH ROW SET NEW.what = CONCAT(NEW.what, '#')",
				"INSERT INTO seen (what) VALUES ('gone'); DELETE FROM seen WHERE what LIKE 'gone%'", "ALTER TABLE seen COLLATE utf8mb4_bin",
				"SET foreign_key_checks = 0", "SET @x = #", "SET sql_mode = 'NO_ZERO_DATE'", "SET NAMES latin1",
			},
			rare: []string{
				"SET @x = (SELECT max(id) FROM seen)", "SELECT # INTO @x", "ALTER DATABASE COLLATE utf8mb4_bin",
				"INSERT INTO seen (what) VALUES (DATABASE())", "INSERT INTO seen (what) VALUES (LAST_INSERT_ID())",
			},
		}.test(t, 2)
	})
}

var databaseName = regexp.MustCompile(`zukhruf1_[0-9a-f]{16}`)

func (g growing) test(t *testing.T, seeds int) {
	if *leasetest.Soak {
		seeds = 42
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { g.testFolder(t, seed) })
	}
}

// testFolder adds files to a random folder, and then a seed. The first file's template must
// be used at least until a rare statement comes.
func (g growing) testFolder(t *testing.T, seed int) {
	random := mathrand.New(mathrand.NewPCG(uint64(seed), 15))
	number, onlyCommon := 1, true
	statements := func(rareOneIn int) (script string) {
		for range 1 + random.IntN(3) {
			from := g.common
			if random.IntN(rareOneIn) == 0 {
				from, onlyCommon = g.rare, false
			}
			number++
			script += strings.ReplaceAll(from[random.IntN(len(from))]+";\n"+g.probe+";\n", "#", fmt.Sprint(number))
		}
		return script
	}
	tool, files := g.tools[seed%len(g.tools)], folder{}
	add := func(script string) { files[fmt.Sprintf(tool.name, len(files)+1)] = tool.header + script + tool.footer }
	add(g.first + "; -- " + rand.Text() + "\n") // no earlier run has its template
	origin := column(t, g.new(t, files.schema()), "SELECT mark FROM origin")
	for round := range 3 {
		add(statements(12 - 4*round))
		s := files.schema()
		if round > 0 {
			add(statements(12 - 4*round))
			s = files.schema()
		}
		if round == 2 {
			s = schema.Steps(s, schema.SQL(statements(4)))
		}
		layered := g.new(t, s)
		if mark := column(t, layered, "SELECT mark FROM origin"); onlyCommon && mark != origin {
			t.Errorf("the first file was applied again for %q", files)
		}
		if round == 0 && !*leasetest.Soak {
			continue
		}
		whole := g.new(t, schema.Func(func(ctx context.Context, h *database.Handle) error { return planOf(t, s).Apply(ctx, h, g.migration) }))
		if diff := cmp.Diff(g.comparable(t, whole), g.comparable(t, layered)); diff != "" {
			t.Fatalf("from nothing (-) and layered (+):\n%s\nof %q", diff, files)
		}
	}
}

// comparable describes h without the values that differ each time that a schema is applied.
func (g growing) comparable(t *testing.T, h *database.Handle) string {
	_, err := h.DB.Exec("DELETE FROM origin")
	expect.NoError(t, err)
	return timestamp.ReplaceAllString(g.state(t, h), "a time")
}

func TestAFileThatEmptiesTheVersionTableUnseenGetsTheWholeHistory(t *testing.T) {
	t.Parallel()
	files := folder{"1_a.sql": "-- +goose Up\nCREATE TABLE a (); -- " + rand.Text()}
	newPostgres(t, files.schema())
	files["2_b.sql"] = "-- +goose Up\nDROP SCHEMA public CASCADE; CREATE SCHEMA public;"
	wantColumn(t, newPostgres(t, files.schema()), "SELECT version_id FROM goose_db_version ORDER BY id", "0 1 2")
}

func TestAPrefixThatCannotBeClonedIsAppliedAgain(t *testing.T) {
	t.Parallel()
	stores := schema.Func(func(ctx context.Context, h *database.Handle) error {
		_, err := h.DB.ExecContext(ctx, "CREATE TABLE a (name text DEFAULT '"+h.Name+"')")
		return err
	})
	h := newPostgres(t, schema.Steps(stores, schema.SQL("INSERT INTO a DEFAULT VALUES")))
	wantColumn(t, h, "SELECT name FROM a", h.Name)
}
