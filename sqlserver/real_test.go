//go:build sqlserver

// These tests need Microsoft's image and ACCEPT_EULA=Y. They have never been run.

package sqlserver_test

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlserver"
)

var shop = schema.SQL(`
CREATE TABLE fruit (id int IDENTITY PRIMARY KEY, name nvarchar(20))
CREATE SEQUENCE ticket START WITH 7
INSERT fruit VALUES (N'fig')
ALTER DATABASE CURRENT SET TRUSTWORTHY ON
ALTER DATABASE CURRENT SET READ_COMMITTED_SNAPSHOT ON
GO
CREATE VIEW names AS SELECT name FROM fruit`)

// dump describes a database in terms that do not depend on its name.
func dump(t testing.TB, h *database.Handle) []string {
	return ask(t, h.DSN, `
		SELECT CONCAT(id, name) COLLATE DATABASE_DEFAULT FROM fruit
		UNION SELECT CONCAT('identity ', IDENT_CURRENT('fruit'))
		UNION SELECT CONCAT('ticket ', CAST(current_value AS bigint)) FROM sys.sequences
		UNION SELECT name COLLATE DATABASE_DEFAULT FROM sys.objects WHERE is_ms_shipped = 0 AND type <> 'PK'
		UNION SELECT 'file ' + REPLACE(name, DB_NAME(), '') COLLATE DATABASE_DEFAULT FROM sys.database_files
		UNION SELECT CONCAT(is_trustworthy_on, is_read_committed_snapshot_on, is_broker_enabled, is_auto_close_on, owner_sid)
			FROM sys.databases WHERE database_id = DB_ID()
		ORDER BY 1`)
}

func TestARestoredDatabaseEqualsAMigratedOne(t *testing.T) {
	t.Parallel()
	migrated := sqlserver.Start(t, sqlserver.Options{Schema: shop})
	want := dump(t, migrated)
	for _, o := range []sqlserver.Options{{Schema: shop}, {Schema: shop}, {Schema: shop, URL: migrated.URL}} {
		h := sqlserver.New(t, o)
		if diff := cmp.Diff(want, dump(t, h)); diff != "" {
			t.Errorf("(-migrated +fresh):\n%s", diff)
		}
		mustExec(t, h, "INSERT fruit VALUES (CONCAT('n', NEXT VALUE FOR ticket)); DROP VIEW names")
	}
}

func TestAnOpenTransactionDoesNotBlockTheDrop(t *testing.T) {
	t.Parallel()
	h := sqlserver.New(t, sqlserver.Options{Schema: shop})
	leaked, err := sql.Open("sqlserver", h.DSN)
	if err != nil {
		t.Fatal(err)
	}
	defer leaked.Close()
	if _, err := leaked.ExecContext(t.Context(), "BEGIN TRANSACTION; DELETE fruit"); err != nil {
		t.Fatal(err)
	}
	if err := h.Cleanup(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := tryAsk(t.Context(), h.DSN, "SELECT DB_NAME()"); err == nil {
		t.Error("the DSN still works")
	}
}

func TestTheServersErrorPointsAtItsLine(t *testing.T) {
	t.Parallel()
	spytest.Fails(t, func(t testing.TB) {
		sqlserver.New(t, sqlserver.Options{Schema: schema.SQL("SELECT 1\nGO\nSELECT 2\nSELECT * FROM absent")})
	}, "schema.SQL:4:", "absent")
}

func TestALoginFromTheSchemaCanBeUsed(t *testing.T) {
	t.Parallel()
	h := sqlserver.New(t, sqlserver.Options{Schema: schema.SQL("CREATE LOGIN app WITH PASSWORD = 'Str0ng!enough'; CREATE USER app")})
	if got := ask(t, h.As("app", "Str0ng!enough").DSN, "SELECT USER_NAME()"); !slices.Equal(got, []string{"app"}) {
		t.Errorf("the user is %v", got)
	}
}

func TestTheScriptsListAndReapARunsDatabases(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		sqlserver.New(t, sqlserver.Options{Schema: shop, Labels: map[string]string{"test": "reaping"}})
		select {}
	}, "-test.timeout=10m")
	child.Env = append(child.Env, "ZUKHRUF_TESTING_RUN_ID=", "ZUKHRUF_TESTING_RUN_DIR=")
	h := sqlserver.New(t, sqlserver.Options{Schema: shop, Labels: map[string]string{"test": "reaping"}})
	servers, err := sharedserver.Servers(t.Context(), engine.Of(docker.Default(t)))
	if err != nil {
		t.Fatal(err)
	}
	server := servers[slices.IndexFunc(servers, func(s sharedserver.Server) bool { return s.ID == h.ContainerID })]
	leases := func(want int) func() bool {
		return func() bool {
			databases, err := server.Databases(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return want == len(slices.DeleteFunc(databases, func(d inventory.Database) bool { return d.State != inventory.Leased }))
		}
	}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	expect.EventuallyTrue(t, "the child has a database", leases(2))
	_ = child.Process.Kill()
	_ = child.Wait()
	expect.EventuallyTrue(t, "the child's database is reaped", leases(1))
}
