//go:build unix

// Windows cannot remove a file that a leaked connection has open.

package sqlite_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

const shop = `
PRAGMA user_version = 7;
CREATE TABLE customers (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers ON DELETE CASCADE, total REAL);
CREATE TABLE audit (what TEXT);
CREATE INDEX orders_total ON orders (total);
CREATE VIEW totals AS SELECT sum(total) FROM orders;
CREATE TRIGGER audited AFTER INSERT ON orders BEGIN INSERT INTO audit VALUES (new.id); END;
CREATE VIRTUAL TABLE search USING fts5 (body);
INSERT INTO customers (name) VALUES ('a'), ('b');
INSERT INTO orders VALUES (1, 1, 9.5), (2, 2, 3);
INSERT INTO search VALUES ('seed');
`

var dirt = []string{
	"INSERT INTO customers (name) VALUES (hex(randomblob(9000)))",
	"INSERT INTO orders (customer, total) VALUES (2, 1)",
	"UPDATE customers SET name = name || '!'",
	"DELETE FROM customers WHERE id = 1",
	"BEGIN; INSERT INTO customers (name) VALUES ('undone'); ROLLBACK",
	"UPDATE sqlite_sequence SET seq = 1000",
	"INSERT INTO search VALUES ('more')",
	"CREATE TABLE extra (a)",
	"CREATE TEMP TABLE customers (a)",
	"CREATE INDEX audit_what ON audit (what)",
	"CREATE VIEW names AS SELECT name FROM customers",
	"CREATE TRIGGER frozen BEFORE INSERT ON audit BEGIN SELECT raise(IGNORE); END",
	"ALTER TABLE orders ADD COLUMN note TEXT",
	"ALTER TABLE audit RENAME TO history",
	"DROP INDEX orders_total",
	"DROP VIEW totals",
	"DROP TRIGGER audited",
	"DROP TABLE search",
	"ANALYZE",
	"PRAGMA auto_vacuum = FULL; VACUUM",
	"PRAGMA user_version = 8; PRAGMA application_id = 9",
	"PRAGMA foreign_keys = OFF",
	"PRAGMA journal_mode = WAL",
	"BEGIN IMMEDIATE; DELETE FROM orders",
	"BEGIN EXCLUSIVE",
	"PRAGMA locking_mode = EXCLUSIVE; DELETE FROM orders",
}

// dump is every definition, row, counter and setting.
func dump(t *testing.T, db *sql.DB) map[string][]map[string]any {
	h, all := database.Handle{DB: db}, map[string][]map[string]any{}
	add := func(query string) []map[string]any {
		rows, err := h.Query(t.Context(), query)
		expect.NoError(t, err)
		all[query] = rows
		return rows
	}
	add("SELECT * FROM sqlite_temp_schema")
	for _, object := range add("SELECT * FROM sqlite_schema") {
		if object["type"] == "table" || object["type"] == "view" {
			add(fmt.Sprintf("SELECT * FROM %q", object["name"]))
		}
	}
	for name := range strings.FieldsSeq("user_version application_id auto_vacuum encoding page_size page_count freelist_count foreign_keys journal_mode locking_mode integrity_check") {
		add("PRAGMA " + name)
	}
	return all
}

func TestFreshMeansFresh(t *testing.T) {
	t.Parallel()
	migrated := open(t, filepath.Join(t.TempDir(), "new.sqlite")+"?_pragma=foreign_keys(1)&_pragma=synchronous(0)&_pragma=journal_mode(MEMORY)")
	expect.NoError(t, exec(migrated, shop))
	pristine := dump(t, migrated)

	// Statements that an earlier one has made impossible fail, and do not wait.
	o := sqlite.Options{Schema: schema.SQL(shop), Pragmas: map[string]string{"busy_timeout": "0"}}
	random := rand.New(rand.NewPCG(1, 2))
	worked := map[string]bool{}
	var leaked []*sql.DB
	for round := range 60 {
		h := sqlite.New(t, o)
		// Earlier tests' pools write on, over old connections and over new ones.
		for _, db := range leaked[max(len(leaked)-3, 0):] {
			_ = exec(db, "COMMIT")
			_ = exec(db, dirt[0])
			db.SetMaxIdleConns(0)
			if exec(db, dirt[0]) == nil {
				t.Fatalf("round %d: a leaked pool has reconnected", round)
			}
		}
		if diff := cmp.Diff(pristine, dump(t, h.DB)); diff != "" {
			t.Fatalf("round %d: the database is not fresh (-migrated +got):\n%s", round, diff)
		}

		leaked = append(leaked, open(t, h.DSN))
		for range 1 + random.IntN(10) {
			db, statement := h.DB, dirt[random.IntN(len(dirt))]
			if random.IntN(3) == 0 {
				db = leaked[round]
			}
			if exec(db, statement) == nil {
				worked[statement] = true
			}
		}
		expect.NoError(t, h.Cleanup(t.Context()))
	}
	for _, statement := range dirt {
		if !worked[statement] {
			t.Errorf("no round was dirtied with %s", statement)
		}
	}
}
