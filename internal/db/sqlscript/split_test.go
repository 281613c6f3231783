package sqlscript_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

func split(s sqlscript.Script) ([]sqlscript.Statement, error) {
	var all []sqlscript.Statement
	for statement, err := range s.Statements() {
		if err != nil {
			return all, err
		}
		all = append(all, statement)
	}
	return all, nil
}

func texts(statements []sqlscript.Statement) []string {
	var all []string
	for _, s := range statements {
		all = append(all, s.SQL)
	}
	return all
}

// unsplittable holds statements that must each come out as they went in.
var unsplittable = map[sqlscript.Syntax][]string{
	sqlscript.Postgres: {
		`SELECT 'a;b', 'it''s;', "c;""d", 'back\'`,
		`SELECT E'a\';b', e'\\'`,
		"SELECT 1 -- one; two\n+ 2",
		"SELECT /* a; /* b; */ c; */ 1",
		"DO $$ BEGIN PERFORM 1; END $$",
		"DO $a$ BEGIN PERFORM $$;$$; END $a$",
		"PREPARE p AS SELECT $1, $2 AS a$b$",
		"SELECT a[1] # 2 FROM t WHERE use",
		"CREATE RULE r AS ON INSERT TO t DO (DELETE FROM a; DELETE FROM b)",
		"CREATE OR REPLACE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END",
		"CREATE PROCEDURE p() BEGIN ATOMIC END",
		"CREATE TRIGGER begin AFTER INSERT ON t EXECUTE FUNCTION f()",
		"COPY t FROM '/stdin'",
		"BEGIN",
	},
	sqlscript.MySQL: {
		"SELECT 'a\\';b', \"c\\\";d\", `e;``f\\`",
		"SELECT 1 # one; it's\n+ 2",
		"SELECT 1--1",
		"SELECT /* a; /* b; */ 1",
		"/*!40101 SET NAMES utf8mb4 */",
		"/*M!100616 SET @a = ';' */",
		`INSERT INTO t VALUES (\N)`,
		"SELECT * FROM t\nUSE INDEX (i)",
		"CREATE TABLE event (begin DATE, end DATE, delimiter TEXT)",
		"CREATE TABLE IF NOT EXISTS a AS SELECT CASE WHEN 1 THEN 2 END",
		"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.begin = IF(1, 2, 3), NEW.end = CASE WHEN 1 THEN REPEAT('a', 2) END",
		"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN SET NEW.a = 1; SET NEW.end = 2; END",
		"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW IF (NEW.a) THEN SET NEW.a = 1; ELSEIF 2 THEN IF 3 THEN SET NEW.a = 2; END IF; END IF",
		"CREATE DEFINER=root@localhost PROCEDURE p(begin INT) a: BEGIN DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END; WHILE 1 DO LEAVE a; END WHILE; SELECT begin, end FROM t; END a",
		"CREATE DEFINER=`a`@`%` FUNCTION f() RETURNS INT DETERMINISTIC BEGIN REPEAT SET @a = 1; UNTIL 1 END REPEAT; CASE 1 WHEN 1 THEN RETURN 1; END CASE; END",
		"CREATE PROCEDURE p() CASE 1 WHEN 1 THEN SELECT 1; ELSE BEGIN SELECT 2; END; END CASE",
		"CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO BEGIN DELETE FROM a; DELETE FROM b; END",
		"BEGIN NOT ATOMIC SELECT 1; SELECT 2; END",
		"DROP PROCEDURE IF EXISTS p",
		"BEGIN",
	},
	sqlscript.SQLite: {
		"SELECT 'a;\\', [b;c], `d;`, \"e;\"",
		"CREATE TEMP TRIGGER g AFTER UPDATE OF begin ON t BEGIN UPDATE t SET end = CASE WHEN 1 THEN 2 END; SELECT 1; END",
		"CREATE TABLE trigger_log (begin TEXT)",
		"BEGIN",
	},
	sqlscript.DuckDB: {
		"SELECT $$a;b$$, ['c;'], E'\\';'",
		"COPY t FROM stdin",
	},
	sqlscript.ClickHouse: {
		"SELECT 'a\\';b', `c\\`;`, $x$;$x$",
		"SELECT 1 # one;\n// two;\n+ 2",
	},
	sqlscript.SQLServer: {
		"CREATE PROCEDURE p AS BEGIN SELECT 1; SELECT 2; END",
		"SELECT 'a\nGO\nb', [c]]\nGO\n] /*\nGO\n*/ + 1",
		"SELECT 1 AS\ngo, @use FROM t OPTION (USE HINT('a'))",
		"SELECT geography\n::Point(1, 2, 4326)",
	},
}

func terminator(syntax sqlscript.Syntax) string {
	if syntax == sqlscript.SQLServer {
		return "\nGO\n"
	}
	return ";"
}

func TestSemicolonsInsideAStatementDoNotSplitIt(t *testing.T) {
	t.Parallel()
	for syntax, statements := range unsplittable {
		for _, statement := range statements {
			got, err := split(sqlscript.Script{Syntax: syntax, Text: statement + terminator(syntax) + "SELECT 0"})
			if want := []string{statement, "SELECT 0"}; err != nil || !slices.Equal(texts(got), want) {
				t.Errorf("syntax %d: got %q, %v\nwant %q", syntax, texts(got), err, want)
			}
		}
	}
}

func TestClientCommandsAreObeyed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script sqlscript.Script
		want   []sqlscript.Statement
	}{
		"nothing but comments": {sqlscript.Script{Syntax: sqlscript.Postgres, Text: " ;; -- a\n/* b */;"}, nil},
		"lines count from the offset": {
			sqlscript.Script{Syntax: sqlscript.SQLite, Text: "-- a\n\nSELECT\n1 -- b\n; SELECT 2", Offset: 10},
			[]sqlscript.Statement{{Line: 13, SQL: "SELECT\n1"}, {Line: 15, SQL: "SELECT 2"}},
		},
		"pg_dump": {
			sqlscript.Script{Syntax: sqlscript.Postgres, Text: "\\restrict k\nCOPY t (a) FROM stdin;\n';\n\\N\n\\.\nCOPY u FROM STDIN; -- none\n\\.\n\\unrestrict k\nCOPY v FROM stdin;\n1"},
			[]sqlscript.Statement{
				{Line: 2, SQL: "COPY t (a) FROM stdin", Copy: true, Rows: "';\n\\N\n"},
				{Line: 6, SQL: "COPY u FROM STDIN", Copy: true},
				{Line: 9, SQL: "COPY v FROM stdin", Copy: true, Rows: "1"},
			},
		},
		"old Postgres strings": {
			sqlscript.Script{Syntax: sqlscript.Postgres, Text: `SET standard_conforming_strings = off; SELECT '\';'; SET standard_conforming_strings TO on; SELECT '\'`},
			[]sqlscript.Statement{{Line: 1, SQL: "SET standard_conforming_strings = off"}, {Line: 1, SQL: `SELECT '\';'`}, {Line: 1, SQL: "SET standard_conforming_strings TO on"}, {Line: 1, SQL: `SELECT '\'`}},
		},
		"NO_BACKSLASH_ESCAPES": {
			sqlscript.Script{Syntax: sqlscript.MySQL, Text: `SET sql_mode = 'NO_BACKSLASH_ESCAPES'; SELECT '\'; SELECT 1`},
			[]sqlscript.Statement{{Line: 1, SQL: "SET sql_mode = 'NO_BACKSLASH_ESCAPES'"}, {Line: 1, SQL: `SELECT '\'`}, {Line: 1, SQL: "SELECT 1"}},
		},
		"DELIMITER": {
			sqlscript.Script{Syntax: sqlscript.MySQL, Text: "DELIMITER $$\nBEGIN a; END$$\ndelimiter //\nb; '//'//\nDELIMITER ;;\nc;d;;\nDELIMITER ; -- back\ne;f"},
			[]sqlscript.Statement{{Line: 2, SQL: "BEGIN a; END"}, {Line: 4, SQL: "b; '//'"}, {Line: 6, SQL: "c;d"}, {Line: 8, SQL: "e"}, {Line: 8, SQL: "f"}},
		},
		"MariaDB's sandbox mark and Drizzle's breakpoint": {
			sqlscript.Script{Syntax: sqlscript.MySQL, Text: "/*M!999999\\- enable the sandbox mode */\na;--> statement-breakpoint\nb;"},
			[]sqlscript.Statement{{Line: 2, SQL: "a"}, {Line: 3, SQL: "b"}},
		},
		"GO": {
			sqlscript.Script{Syntax: sqlscript.SQLServer, Text: "a;\nb;\n go -- end\nGO\nc\r\nGO 2\r\nd"},
			[]sqlscript.Statement{{Line: 1, SQL: "a;\nb;"}, {Line: 5, SQL: "c"}, {Line: 5, SQL: "c"}, {Line: 7, SQL: "d"}},
		},
		"goose on SQL Server": {
			sqlscript.Script{Syntax: sqlscript.SQLServer, Text: "a; b;\nc;", Form: sqlscript.Semicolons},
			[]sqlscript.Statement{{Line: 1, SQL: "a; b;"}, {Line: 2, SQL: "c;"}},
		},
		"a block": {
			sqlscript.Script{Syntax: sqlscript.Postgres, Text: "-- a\nb; c;\n", Form: sqlscript.Whole},
			[]sqlscript.Statement{{Line: 2, SQL: "b; c;"}},
		},
	} {
		got, err := split(c.script)
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestWhatCannotBeSentIsRefusedAtItsLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		syntax       sqlscript.Syntax
		second, want string
	}{
		{sqlscript.Postgres, `\connect other`, `\connect switches database`},
		{sqlscript.Postgres, `\c other`, `\c switches database`},
		{sqlscript.Postgres, `\i other.sql`, `\i is a command of psql`},
		{sqlscript.Postgres, `\echo hello \quit`, `command of psql`},
		{sqlscript.Postgres, `SELECT 1 \gexec`, `\gexec is a command of psql`},
		{sqlscript.Postgres, "SELECT 'a\n", "a string is never closed"},
		{sqlscript.Postgres, "SELECT $a$ $b$", "dollar-quoted string is never closed"},
		{sqlscript.Postgres, "/* /* */", "comment is never closed"},
		{sqlscript.Postgres, "COPY t FROM stdin; SELECT 1;", "must start on the next line"},
		{sqlscript.MySQL, "use other", "USE switches database"},
		{sqlscript.MySQL, "/*!40000 USE other */;", "USE switches database"},
		{sqlscript.MySQL, `\u other`, "switches database"},
		{sqlscript.MySQL, "connect other", "switches database"},
		{sqlscript.MySQL, "source other.sql", "source is a command of mysql"},
		{sqlscript.MySQL, "DELIMITER", "needs a delimiter"},
		{sqlscript.MySQL, "DELIMITER // SELECT 1 //", "line of its own"},
		{sqlscript.MySQL, "/*!40000 SELECT 1; SELECT 2;", "never closed"},
		{sqlscript.MySQL, "SELECT `a", "the quote ` is never closed"},
		{sqlscript.SQLServer, "SELECT 1 USE [other]", "USE switches database"},
		{sqlscript.SQLServer, ":r other.sql", ":r is a command of sqlcmd"},
		{sqlscript.SQLServer, "GO 99999999999999999999", "count after GO"},
		{sqlscript.SQLite, ".read other.sql", ".read is a command"},
		{sqlscript.DuckDB, "USE other;", "USE switches database"},
		{sqlscript.ClickHouse, "USE other;", "USE switches database"},
	} {
		for _, form := range []sqlscript.Form{sqlscript.Client, sqlscript.Whole} {
			_, err := split(sqlscript.Script{Syntax: c.syntax, Text: "SELECT 1;\n" + c.second, Form: form})
			if refused, ok := errors.AsType[*sqlscript.Error](err); !ok || refused.Line != 2 || !strings.Contains(refused.Cause, c.want) {
				t.Errorf("%q: got %v, want line 2 and %q", c.second, err, c.want)
			}
		}
	}
}

func TestWordsLeavesOutQuotesAndComments(t *testing.T) {
	t.Parallel()
	got := slices.Collect(sqlscript.Words(sqlscript.MySQL, "/*!50003 create*/ /* x */ user 'role'@`h` -- y"))
	if want := []string{"CREATE", "USER"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
