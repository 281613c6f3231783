//go:build engine

package database_test

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

// These ledgers are spelled out as commit 301844a left them on an existing server, after
// a kill. The next test must drop the dead process's database, and leave the template.
const (
	storedTemplate, storedLease = "zukhruf1_ba487cb46b75bfc2", "zukhruf1_84fe5db5ee6431b7"

	storedEntries = ` VALUES
		('4c4819d381131abaa0dba5afc02c8e1ff7879b3fd4a109cbdc47c28a6c270345/0a7b6b2dbb3d', '` + storedTemplate + `', 'template', '', '', '', 1798897859281975, 7878335, ''),
		('` + storedLease + `', '` + storedLease + `', 'leased', '` + storedTemplate + `', '5246da8b3e9122b8', 'eff299a4250bc78b', 1798897859622112, 0, '')`
)

func execAll(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
}

// wantOnlyTheTemplate runs a query that lists the server's databases in one row.
func wantOnlyTheTemplate(t *testing.T, server *database.Handle, query string) {
	t.Helper()
	var names string
	if err := server.DB.QueryRowContext(t.Context(), query).Scan(&names); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(names, storedTemplate) || strings.Contains(names, storedLease) {
		t.Errorf("the server has %s, want %s and not %s", names, storedTemplate, storedLease)
	}
}

func TestAPostgresLedgerOfFormatOneIsTakenOver(t *testing.T) {
	t.Parallel()
	const name = "zukhruf1_ledger_a942b37c"
	server := postgres.Start(t, postgres.Options{})
	execAll(t, server.DB, "CREATE DATABASE "+name, "CREATE DATABASE "+storedTemplate, "CREATE DATABASE "+storedLease)
	ledger, err := sql.Open("pgx", strings.Replace(server.URL, "/"+server.Name+"?", "/"+name+"?", 1))
	if err != nil {
		t.Fatal(err)
	}
	defer ledger.Close()
	execAll(t, ledger, "CREATE SCHEMA zukhruf", `CREATE TABLE zukhruf.ledger (
		id text PRIMARY KEY, name text NOT NULL, state text NOT NULL, template text NOT NULL, owner text NOT NULL,
		run text NOT NULL, stamp bigint NOT NULL, bytes bigint NOT NULL, note text NOT NULL)`,
		"INSERT INTO zukhruf.ledger"+storedEntries)

	postgres.New(t, postgres.Options{URL: server.URL})
	wantOnlyTheTemplate(t, server, "SELECT string_agg(datname, ' ') FROM pg_database")
}

func TestAMariaDBLedgerOfFormatOneIsTakenOver(t *testing.T) {
	t.Parallel()
	const name = "zukhruf1_ledger_4813494d"
	server := mariadb.Start(t, mariadb.Options{})
	execAll(t, server.DB, "CREATE DATABASE "+name, "CREATE DATABASE "+storedTemplate, "CREATE DATABASE "+storedLease,
		"CREATE TABLE "+name+`.ledger (
		id VARBINARY(100) PRIMARY KEY, name VARBINARY(64) NOT NULL, state VARBINARY(64) NOT NULL,
		template VARBINARY(64) NOT NULL, owner VARBINARY(64) NOT NULL, run VARBINARY(64) NOT NULL,
		stamp BIGINT NOT NULL, bytes BIGINT NOT NULL, note LONGBLOB NOT NULL)`,
		"INSERT INTO "+name+".ledger"+storedEntries)

	mariadb.New(t, mariadb.Options{URL: server.URL})
	wantOnlyTheTemplate(t, server, "SELECT GROUP_CONCAT(schema_name) FROM information_schema.schemata")
}
