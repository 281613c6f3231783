package schema_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

// startsFrom reports whether whole could be built on the template of prefix.
func startsFrom(t *testing.T, syntax sqlscript.Syntax, whole, prefix schema.Schema) bool {
	t.Helper()
	key := planOf(t, prefix).Key
	return slices.ContainsFunc(planOf(t, whole).Prefixes(syntax), func(p migration.Prefix) bool { return p.Key == key })
}

func TestAPrefixHasTheKeyThatItHasAlone(t *testing.T) {
	t.Parallel()
	values := map[string]string{"${n}": "1"}
	short := folder{"1_a.sql": "SELECT ${n}"}
	long := maps.Clone(short)
	long["2_b.sql"] = "SELECT 2"
	whole := schema.Steps(logTable, schema.Substitute(long.schema(), values), schema.SQL("SELECT 3"))
	for i, c := range []struct {
		prefix schema.Schema
		want   bool
	}{
		{logTable, true},
		{schema.Steps(logTable, schema.Substitute(short.schema(), values)), true},
		{schema.Steps(logTable, schema.Substitute(long.schema(), values)), true},
		{schema.Steps(logTable, short.schema()), false},
		{schema.Substitute(short.schema(), values), false},
		{whole, false},
	} {
		if got := startsFrom(t, sqlscript.Postgres, whole, c.prefix); got != c.want {
			t.Errorf("schema %d is a prefix: %t, want %t", i, got, c.want)
		}
	}
}

func TestALaterPartRunsAloneOnlyIfItCannotTell(t *testing.T) {
	t.Parallel()
	const pg, my, other = sqlscript.Postgres, sqlscript.MySQL, "CREATE TABLE b (id int)"
	const ownName = "DO $$ BEGIN EXECUTE format('%s', current_database()); END $$"
	for _, c := range []struct {
		syntax         sqlscript.Syntax
		first, second  string
		asFile, asStep bool
	}{
		{pg, "UPDATE a SET n = 1; ALTER TABLE a ALTER n SET DEFAULT 1", other, true, true},
		{pg, "SET search_path = app; SET LOCAL work_mem = '1MB'", other, true, true},
		{pg, "CREATE FUNCTION f() RETURNS int SET search_path = public, pg_temp LANGUAGE sql AS 'SELECT 1'", other, true, true},
		{pg, "CREATE TEMP TABLE scratch (n int) ON COMMIT DROP", other, true, true},
		{pg, "ALTER ROLE app SET work_mem = '1MB'", other, true, true},
		{pg, fmt.Sprintf(ownName, "GRANT CONNECT ON DATABASE %I TO app"), other, true, true},
		{pg, "SELECT pg_catalog.set_config('search_path', '', false); CREATE TEMP TABLE scratch ()", other, true, true},
		{pg, "CREATE TEMP TABLE scratch (n int); PREPARE p AS SELECT 1", other, true, true},
		{pg, "CREATE TEMP TABLE scratch (n int)", "INSERT INTO b TABLE Scratch", false, true},
		{pg, "CREATE TEMP TABLE scratch (n int); CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'TABLE scratch'", other, false, true},
		{pg, "SELECT 1 INTO TEMPORARY scratch", other, false, true},
		{pg, "INSERT INTO a SELECT set_config('app.x', '1', false)", other, false, true},
		{pg, "SET LOCAL app.x = 1", other, false, true},
		{pg, "DO $$ BEGIN SET search_path TO app; END $$", other, false, true},
		{pg, "DO $$ BEGIN EXECUTE format('SET ROLE %I', 'app'); END $$", other, false, true},
		{pg, "BEGIN; SET search_path = app; ROLLBACK", other, false, true},
		{pg, "PREPARE p AS SELECT 1", "EXECUTE p", false, true},
		{pg, "SELECT setseed(0)", other, false, true},
		{pg, "SET seed TO 0.5; INSERT INTO a VALUES (random())", other, false, true},
		{pg, "SET SESSION seed=0.5", other, false, true},
		{pg, "SET app.seed = 1", other, true, true},
		{pg, "CREATE SEQUENCE s CACHE 20", other, false, true},
		{pg, "ALTER ROLE CURRENT_USER SET work_mem = '1MB'", other, false, true},
		{pg, fmt.Sprintf(ownName, "ALTER DATABASE %I SET timezone TO UTC"), other, false, true},
		{pg, other, "INSERT INTO b VALUES (lastval())", false, true},
		{pg, other, "DELETE FROM schema_migrations", false, true},
		{pg, "INSERT INTO a VALUES (current_database())", other, false, false},
		{pg, "ALTER DATABASE postgres SET timezone TO UTC", other, false, false},
		{pg, "CREATE DATABASE shop", "\\connect shop\n" + other, false, false},
		{my, "SET NAMES utf8mb4; SET foreign_key_checks = 0; INSERT INTO a VALUES ('a@b.example')", other, true, true},
		{my, "DELETE FROM a WHERE EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE())", other, true, true},
		{my, "SET @q = (SELECT 'DO 1'); PREPARE p FROM @q; EXECUTE p; CREATE TEMPORARY TABLE scratch (n int)", other, true, true},
		{my, "SET @n = (SELECT max(id) FROM a)", "DO @n", false, true},
		{my, "SET @n = (SELECT max(id) FROM a); SET @m = @n", "DO @m", false, true},
		{my, "SET @n = (SELECT 1), foreign_key_checks = 0", other, false, true},
		{my, "SELECT 1, 2 INTO @n, @m", "DO @m", false, true},
		{my, "INSERT INTO a VALUES (@n := 1)", "DO @n", false, true},
		{my, "CREATE TRIGGER t BEFORE INSERT ON a FOR EACH ROW SET @last = NEW.id", other, false, true},
		{my, "CREATE TEMPORARY TABLE `b` (n int)", other, false, true},
		{my, "CALL prepare_session()", other, false, true},
		{my, "SET insert_id = 5", other, false, true},
		{my, "SET @start = UTC_TIMESTAMP", "DO @start", false, true},
		{my, "SET @start = LOCALTIME", "DO @start", false, true},
		{my, "ALTER DATABASE COLLATE utf8mb4_bin", other, false, true},
		{my, other, "INSERT INTO b VALUES (LAST_INSERT_ID())", false, true},
		{my, "INSERT INTO a VALUES (DATABASE())", other, false, false},
		{sqlscript.SQLite, other, other, false, true},
	} {
		first, second := schema.SQL(c.first), schema.SQL(c.second)
		asStep := startsFrom(t, c.syntax, schema.Steps(first, second), first)
		asFile := startsFrom(t, c.syntax, folder{"1_a.up.sql": c.first, "2_b.up.sql": c.second}.schema(), folder{"1_a.up.sql": c.first}.schema())
		if asFile != c.asFile || asStep != c.asStep {
			t.Errorf("after %q, %q runs alone as a file: %t, and as a step: %t; want %t and %t", c.first, c.second, asFile, asStep, c.asFile, c.asStep)
		}
	}
}

func TestOnlyASeedThatStoresTheTimeIsAppliedInEachRun(t *testing.T) {
	t.Parallel()
	migrations := folder{"1_a.up.sql": "CREATE TABLE a (made timestamp DEFAULT now()); INSERT INTO a VALUES (now())"}.schema()
	for _, syntax := range []sqlscript.Syntax{sqlscript.Postgres, sqlscript.MySQL} {
		for seed, want := range map[string]migration.Scope{
			"INSERT INTO a VALUES (NOW() + INTERVAL '1' HOUR)": migration.OneRun,
			"INSERT INTO a VALUES (CURRENT_DATE)":              migration.OneRun,
			"UPDATE a SET made = LOCALTIMESTAMP":               migration.OneRun,
			"INSERT INTO a VALUES (timestamp '2000-01-01')":    migration.AllRuns,
			"CREATE TABLE b (made timestamp DEFAULT now())":    migration.AllRuns,
		} {
			for _, step := range []schema.Schema{schema.SQL(seed), folder{"seed.sql": seed}.schema()} {
				plan := planOf(t, schema.Steps(migrations, step, logTable))
				plan = plan.AppliedInEachRun(plan.StepsThatStoreTime(syntax))
				prefixes := plan.Prefixes(syntax)
				expect.Equal(t, "the scopes of the migrations, of "+seed+" and of the whole",
					[3]migration.Scope{prefixes[0].Scope, prefixes[1].Scope, plan.Scope}, [3]migration.Scope{migration.AllRuns, want, want})
			}
		}
	}
}

func TestOnSQLiteSeedsShareTheirMigrations(t *testing.T) {
	t.Parallel()
	applied := 0
	migrations := schema.Func(func(ctx context.Context, h *database.Handle) error {
		applied++
		_, err := h.DB.ExecContext(ctx, logs("migrated"))
		return err
	})
	for _, seed := range []string{"a", "b"} {
		h := sqlite.New(t, sqlite.Options{Schema: schema.Steps(logTable, migrations, schema.SQL(logs(seed)), schema.SQL(logs("last")))})
		wantColumn(t, h, readLog, "migrated "+seed+" last")
	}
	if applied != 1 {
		t.Errorf("the migrations were applied %d times", applied)
	}
}
