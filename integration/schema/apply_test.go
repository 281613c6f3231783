package schema_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// outsideHandle is what a package that adds a dialect would build.
func outsideHandle(t *testing.T) *database.Handle {
	t.Helper()
	driver := database.Driver{Open: func(dsn string) (*sql.DB, error) { return sql.Open("sqlite", dsn) }}
	h, err := database.New(driver, database.Handle{DSN: filepath.Join(t.TempDir(), "db") + "?_pragma=foreign_keys(1)&_pragma=synchronous(0)"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	acquire.Cleanup(t, "the database", h.Cleanup)
	return h
}

func TestApplyKeepsTheRowsThatReferToARebuiltSQLiteTable(t *testing.T) {
	t.Parallel()
	h := outsideHandle(t)
	err := folder{
		"1.sql": `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int REFERENCES a ON DELETE CASCADE);
			INSERT INTO a VALUES (7); INSERT INTO b VALUES (7);`,
		"2.sql": `CREATE TABLE next (id int PRIMARY KEY, note text); INSERT INTO next (id) SELECT id FROM a;
			DROP TABLE a; ALTER TABLE next RENAME TO a;`,
	}.schema().Apply(t.Context(), h, schema.SQLite)
	if err != nil {
		t.Fatal(err)
	}
	if got := column(t, h, "SELECT id FROM b"); got != "7" {
		t.Errorf("b has the rows %q", got)
	}
}

func TestApplyNamesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	h := outsideHandle(t)
	if err := (schema.Schema{}).Apply(t.Context(), h, schema.Postgres); err != nil {
		t.Errorf("the empty schema: %v", err)
	}
	for want, err := range map[string]error{
		"0 is not a Syntax":   schema.SQL("SELECT 1").Apply(t.Context(), h, 0),
		"1.sql:2":             folder{"1.sql": "SELECT 1;\nSELECT * FROM missing;"}.schema().Apply(t.Context(), h, schema.SQLite),
		"as INSERT statement": schema.SQL("COPY a FROM stdin;\n1\n\\.\n").Apply(t.Context(), h, schema.Postgres),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one that says %q", err, want)
		}
	}
}
