//go:build engine

package schema_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily/viamysql"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func newMySQL(t testing.TB, s schema.Schema) *database.Handle {
	t.Helper()
	return mysql.New(t, mysql.Options{Schema: s})
}

func newMariaDB(t testing.TB, s schema.Schema) *database.Handle {
	t.Helper()
	return mariadb.New(t, mariadb.Options{Schema: s})
}

// A flavour is MySQL or MariaDB.
type flavour struct {
	new            func(testing.TB, schema.Schema) *database.Handle
	client, dumper string
	dumpFlags      []string
}

func eachFlavour(t *testing.T, test func(*testing.T, flavour)) {
	t.Parallel()
	for _, f := range []flavour{
		{newMySQL, "mysql", "mysqldump", []string{"--no-tablespaces", "--set-gtid-purged=OFF"}},
		{newMariaDB, "mariadb", "mariadb-dump", nil},
	} {
		t.Run(f.client, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

func (f flavour) dump(t testing.TB, h *database.Handle, flags ...string) string {
	t.Helper()
	return inServer(t, h, "", slices.Concat([]string{f.dumper, "-h127.0.0.1", "-u" + h.User, "--routines"}, f.dumpFlags, flags, []string{h.Name})...)
}

var definer = regexp.MustCompile("DEFINER=`[^`]*`@`[^`]*`")

func (f flavour) state(t testing.TB, h *database.Handle) string {
	t.Helper()
	return definer.ReplaceAllString(strings.ReplaceAll(f.dump(t, h, "--skip-comments", "--hex-blob"), h.Name, "db"), "")
}

func TestMySQLScriptsAndDumpsGiveWhatTheClientGives(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		script := readFile(t, "testdata/mysql/shop.sql")
		original := f.new(t, schema.Schema{})
		inServer(t, original, script, f.client, "-h127.0.0.1", "-u"+original.User, original.Name)
		want := f.state(t, original)
		for name, content := range map[string]string{
			"the script":             script,
			"a dump":                 f.dump(t, original),
			"a dump of the database": f.dump(t, original, "--databases", "--add-drop-database"),
			"a dump, row after row":  f.dump(t, original, "--skip-extended-insert", "--no-autocommit"),
		} {
			// The dump's definer is a login that has no rights on another database.
			content = definer.ReplaceAllString(content, "DEFINER=CURRENT_USER")
			h := f.new(t, folder{"structure.sql": content}.schema())
			if diff := cmp.Diff(want, f.state(t, h)); diff != "" {
				t.Errorf("%s:\n%s", name, diff)
			}
			wantColumn(t, h, "SELECT CONCAT(@@autocommit + 0, @@foreign_key_checks + 0, @first IS NULL)", "111")
			wantColumn(t, h, "SELECT count(*) FROM names", "3")
		}
	})
}

func TestOnMySQLTheTestsDatabaseStandsForTheOneThatTheFilesMake(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		h := f.new(t, schema.Steps(folder{"shop.sql": `
			DROP DATABASE IF EXISTS shop;
			CREATE SCHEMA IF NOT EXISTS shop DEFAULT CHARACTER SET latin1;
			CREATE TABLE shop.item (id INT, shop INT);
			use shop
			CREATE TABLE shop (id INT);
			CREATE VIEW stock AS SELECT shop.id, 'shop.item' AS source FROM shop.item JOIN shop ON shop.item.shop = shop.id;`,
		}.schema(), schema.SQL("USE `shop`; INSERT INTO `shop`.`shop` VALUES (7); INSERT INTO shop.item (id, shop) VALUES (1, 7)")))
		wantColumn(t, h, "SELECT CONCAT(id, source, @@character_set_database) FROM stock", "7shop.itemlatin1")
		if shared := f.new(t, schema.Schema{}); h.ContainerID != shared.ContainerID {
			t.Error("the schema got a server of its own, as if it had made a database")
		}
		for script, want := range map[string]string{
			"CREATE TABLE a (id INT);\nUSE shop":                  "schema.SQL:2: USE switches database",
			"CREATE DATABASE a; CREATE DATABASE b; USE a;\nUSE b": "schema.SQL:2: USE switches database",
			"CREATE DATABASE a; USE a;\nDROP DATABASE a":          "schema.SQL:2: this drops the database",
		} {
			spytest.Fails(t, func(t testing.TB) { f.new(t, schema.SQL(script)) }, want)
		}
	})
}

func TestMySQLScriptsHaveTheDatabasesCollation(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		h := f.new(t, folder{"V1__a.sql": `
			CREATE TABLE item (id INT, state VARCHAR(9));
			INSERT INTO item VALUES (1, 'open');
			SET @state = 'open';
			UPDATE item SET id = 2 WHERE state = @state
			--> statement-breakpoint
			CREATE TABLE copy AS SELECT 'open' AS label;`,
		}.schema())
		wantColumn(t, h, "SELECT id FROM item JOIN copy ON state = label", "2")
	})
}

func TestMySQLRefusesTextThatIsNotInTheSessionsEncoding(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		const table = "CREATE TABLE t (city VARCHAR(9), data BLOB);\n"
		for _, script := range []string{
			"CREATE TABLE t (\ncity ENUM('Z\xfcrich', 'Bern'))",
			"CREATE TABLE t (\ncity VARCHAR(9) DEFAULT 'Z\xfcrich')",
			table + "INSERT INTO t (city) VALUES ('Z\xfcrich')",
			"SET sql_mode = '';" + table + "INSERT INTO t (city) VALUES ('Z\xfcrich')",
			"SET sql_mode = ''; CREATE TABLE t (city ENUM('Zürich'));\nINSERT INTO t VALUES ('Z\xfcrich')",
			"SET @old = @@character_set_client; SET NAMES latin1; SET character_set_client = @old;" + table + "UPDATE t SET city = 'Z\xfcrich'",
		} {
			spytest.Fails(t, func(t testing.TB) { f.new(t, folder{"1_a.sql": script}.schema()) }, "1_a.sql:2: the text is not UTF-8")
		}
		h := f.new(t, folder{
			"1_a.sql": table + "INSERT INTO t VALUES ('a', '\xfc'), -- caf\xe9\n('b', NULL); UPDATE t SET data = _binary '\xfd' WHERE city = 'b';" +
				"/*!40101 SET NAMES latin1 */;",
			"2_b.sql": "INSERT INTO t VALUES ('c', ''); UPDATE t SET city = 'Z\xfcrich' WHERE city = 'c'",
		}.schema())
		wantColumn(t, h, "SELECT CONCAT(city, HEX(data)) FROM t ORDER BY city", "aFC bFD Zürich")
		h = f.new(t, schema.SQL("SET sql_mode = ''; CREATE TABLE t (e ENUM('a'), n INT, data BLOB); INSERT INTO t VALUES ('', '', '\xfc')"))
		wantColumn(t, h, "SELECT HEX(data) FROM t", "FC")
	})
}

func TestMySQLBodiesNeedNoDelimiter(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		h := f.new(t, folder{"1_a.up.sql": `
			CREATE TABLE t (n INT, begin INT, end INT);
			CREATE TRIGGER positive BEFORE INSERT ON t FOR EACH ROW IF NEW.n < 0 THEN SET NEW.n = 0; END IF;
			CREATE PROCEDURE fill(n INT) BEGIN
				DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
				again: LOOP
					INSERT INTO t SET begin = 1, end = 2, t.n = CASE WHEN n = 1 THEN -1 ELSE n END;
					SET n = n - 1;
					IF n = 0 THEN LEAVE again; END IF;
				END LOOP again;
			END;
			SET autocommit = 0;
			CALL fill(3);`,
		}.schema())
		wantColumn(t, h, "SELECT n FROM t ORDER BY n", "0 2 3")
	})
}

func TestFlywayTurnsForeignKeysBackOnAfterEachFile(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		h := f.new(t, folder{
			"V1__a.sql": `SET FOREIGN_KEY_CHECKS = 0;
				CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
				CREATE TABLE parent (id INT PRIMARY KEY);
				INSERT INTO child VALUES (1), (2); INSERT INTO parent VALUES (1), (2);`,
			"V2__b.sql": "DELETE FROM parent WHERE id < 2",
		}.schema())
		wantColumn(t, h, "SELECT id FROM child", "2")
	})
}

func TestFlywayKeepsForeignKeysOffIfTheDSNTurnsThemOff(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		h := f.new(t, schema.Schema{})
		lenient := *h
		lenient.DSN += "&foreign_key_checks=0"
		plan := planOf(t, folder{
			"V1__a.sql": "CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id))",
			"V2__b.sql": "INSERT INTO child VALUES (1); INSERT INTO parent VALUES (1)",
		}.schema())
		if err := plan.Apply(t.Context(), &lenient, viamysql.Dialect); err != nil {
			t.Fatal(err)
		}
		wantColumn(t, h, "SELECT id FROM child", "1")
	})
}

func TestAMySQLFailureIsAtItsLine(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		for script, want := range map[string][]string{
			"SELECT 1;\nCREATE TABLE t (\n  a INT,\n  , b INT\n);": {"1_a.sql:4:"},
			workload.SeedRows(5000, 4321, "2, ''"):                 {"1_a.sql:4321:", "Duplicate entry"},
			workload.SeedRows(100, 2, "1, '', 3"):                  {"1_a.sql:2:", "Column count"},
			workload.SeedRows(100, 101, "1,\n,"):                   {"1_a.sql:102:", "syntax"},
			workload.SeedRows(100, 50, "1,\n,"):                    {"1_a.sql:51:", "syntax"},
		} {
			spytest.Fails(t, func(t testing.TB) { f.new(t, folder{"1_a.sql": script}.schema()) }, want...)
		}
	})
}

func TestQueryOnMySQLTellsTextFromBinary(t *testing.T) {
	eachFlavour(t, func(t *testing.T, f flavour) {
		h := f.new(t, schema.SQL(`CREATE TABLE t (a TEXT, b BLOB, c VARBINARY(1), d DECIMAL(3, 2), e JSON, f CHAR(1) COLLATE utf8mb4_bin, g INT);
			INSERT INTO t VALUES ('a', 'b', 'c', 1.5, '{}', 'f', NULL)`))
		got, err := h.Query(t.Context(), "SELECT * FROM t")
		want := []map[string]any{{"a": "a", "b": []byte("b"), "c": []byte("c"), "d": "1.50", "e": "{}", "f": "f", "g": nil}}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}

func BenchmarkApplyOnMySQL(b *testing.B)   { workload.BenchmarkApply(b, newMySQL, viamysql.Dialect) }
func BenchmarkApplyOnMariaDB(b *testing.B) { workload.BenchmarkApply(b, newMariaDB, viamysql.Dialect) }
