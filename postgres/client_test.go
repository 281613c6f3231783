//go:build engine

package postgres_test

import (
	"crypto/rand"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestTheShellsVariablesReachNoSessionOrTemplate(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		seeded := schema.SQL("CREATE TABLE t AS SELECT '2020-01-01 00:00'::timestamptz AS at -- " + rand.Text())
		dedicated := postgres.Start(t, postgres.Options{})
		for _, o := range []postgres.Options{{Schema: seeded}, {Schema: seeded, URL: dedicated.URL}} {
			want(t, postgres.New(t, o), "SELECT at::text || current_setting('application_name') FROM t", "2020-01-01 00:00:00+00")
		}
		var zone string
		expect.NoError(t, postgres.Pool(t, dedicated).QueryRow(t.Context(), "SHOW timezone").Scan(&zone))
		expect.Equal(t, "a pool's time zone", zone, value(t, dedicated, "SHOW timezone"))
	})
	child.Env = append(child.Env, "PGTZ=Asia/Tokyo", "PGOPTIONS=-c default_transaction_read_only=on -c search_path=none", "PGSERVICE=missing",
		"PGSERVICEFILE=/missing", "PGSSLROOTCERT=system", "PGSSLCERT=/missing", "PGSSLKEY=/missing", "PGSSLMODE=verify-full", "PGCHANNELBINDING=require",
		"PGREQUIREAUTH=gss", "PGSSLNEGOTIATION=direct", "PGTARGETSESSIONATTRS=standby", "PGAPPNAME=shell", "PGCONNECT_TIMEOUT=soon",
		"PGMINPROTOCOLVERSION=9", "PGSSLCERTMODE=require", "PGHOST=/missing", "PGPORT=1", "PGUSER=nobody", "PGPASSWORD=wrong", "PGDATABASE=missing")
	childtest.Silent(t, child)
}

// A client can notice these without asking for them.
func TestSettingsThatAClientWouldNoticeAreTheServersOwn(t *testing.T) {
	t.Parallel()
	for _, acquire := range acquisitions {
		want(t, acquire(t, subject.Private(t).Options(schema.Schema{})), `SELECT coalesce(string_agg(name, ' '), '') FROM pg_settings WHERE reset_val <> boot_val
			AND name IN ('scram_iterations', 'password_encryption', 'synchronous_commit', 'autovacuum', 'wal_level', 'wal_segment_size', 'jit')`, "")
	}
}

func TestWhatStoresTheDatabasesNameLeadsToTheTestsOwn(t *testing.T) {
	t.Parallel()
	o := postgres.Options{Schema: schema.SQL(`
		CREATE EXTENSION postgres_fdw;
		CREATE TABLE t (n int);
		DO $$ BEGIN
			EXECUTE format('CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (dbname %L)', current_database());
			EXECUTE format('CREATE FUNCTION home() RETURNS text RETURN %L', current_database());
			EXECUTE format('CREATE VIEW link WITH (security_barrier) AS SELECT %L::text AS target', 'dbname=' || current_database());
		END $$;
		CREATE USER MAPPING FOR PUBLIC SERVER self;
		CREATE FOREIGN TABLE far (n int) SERVER self OPTIONS (table_name 't')`)}
	for range 3 {
		h := postgres.New(t, o)
		exec(t, h, "INSERT INTO far VALUES (1)")
		want(t, h, "SELECT count(*) FROM t", "1")
		want(t, h, "SELECT home() || ' ' || target || (SELECT reloptions::text FROM pg_class WHERE relname = 'link') FROM link", h.Name+" dbname="+h.Name+"{security_barrier=true}")
	}
}

func TestASchemaThatNoCopyCouldKeepIsToldToUseStart(t *testing.T) {
	t.Parallel()
	o := postgres.Options{Schema: schema.SQL("CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (connect = false)")}
	spytest.Fails(t, func(t testing.TB) { postgres.New(t, o) }, "the subscription s", "use Start")
}

func TestASchemaThatStoresItsDatabasesNameElsewhereIsAppliedToEachTest(t *testing.T) {
	t.Parallel()
	o := postgres.Options{Schema: schema.SQL(`DO $$ BEGIN EXECUTE format('CREATE TABLE t (home text DEFAULT %L)', current_database()); END $$`)}
	for range 2 {
		h := postgres.New(t, o)
		want(t, h, "INSERT INTO t DEFAULT VALUES RETURNING home", h.Name)
	}
}

func TestARowHasItsOwnDatabasesName(t *testing.T) {
	t.Parallel()
	const stores = `CREATE TABLE "Home" (t text, made uuid DEFAULT gen_random_uuid()); INSERT INTO "Home" VALUES (current_database());`
	for range 2 {
		h := postgres.New(t, postgres.Options{Schema: schema.SQL(stores)})
		want(t, h, `SELECT t FROM "Home"`, h.Name)
	}
	// The name is still in the table's file, but no test can see it, so the template is copied.
	overwritten := postgres.Options{Schema: schema.SQL(stores + `UPDATE "Home" SET t = ''`)}
	want(t, postgres.New(t, overwritten), `SELECT made FROM "Home"`, value(t, postgres.New(t, overwritten), `SELECT made FROM "Home"`))
}

func TestWhatASchemaSetsOnTheFirstDatabaseByNameHoldsForTheTests(t *testing.T) {
	t.Parallel()
	h := subject.Private(t).Lease(t, schema.SQL("CREATE ROLE app; ALTER DATABASE postgres SET timezone = 'Asia/Tokyo'"))
	want(t, h, "SHOW timezone", "Asia/Tokyo")
}
