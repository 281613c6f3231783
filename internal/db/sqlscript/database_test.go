package sqlscript_test

import (
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

func TestASwitchThatOnlyNamesADatabaseCanBeAStatement(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		syntax     sqlscript.Syntax
		text, want string // want is empty for a refusal
	}{
		{sqlscript.MySQL, "USE `a``b`; SELECT 1", "a`b"},
		{sqlscript.MySQL, "use shop\nSELECT 1", "shop"},
		{sqlscript.MySQL, "DELIMITER //\nUSE shop//SELECT 1", "shop"},
		{sqlscript.MySQL, "USE shop.other", ""},
		{sqlscript.MySQL, "/*!40000 USE shop */", ""},
		{sqlscript.ClickHouse, "USE shop; SELECT 1", "shop"},
		{sqlscript.Postgres, "\\c shop;\nSELECT 1", "shop"},
		{sqlscript.Postgres, "\\connect -reuse-previous=on \"dbname='my shop'\"\nSELECT 1", "my shop"},
		{sqlscript.Postgres, `\connect shop other_user`, ""},
		{sqlscript.Postgres, `\connect postgresql://host/shop`, ""},
		{sqlscript.SQLServer, "USE shop", ""},
		{sqlscript.DuckDB, "USE shop", ""},
	} {
		var got []string
		for s, err := range (sqlscript.Script{Syntax: c.syntax, Text: c.text, Switches: true}).Statements() {
			switch {
			case err != nil:
				got = append(got, "refused")
			case s.SwitchesTo != "":
				got = append(got, s.SwitchesTo)
			default:
				got = append(got, s.SQL)
			}
		}
		want := c.want + "|SELECT 1"
		if c.want == "" {
			want = "refused"
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q: got %q, want %q", c.text, got, want)
		}
	}
}

func TestRetargetTellsTheDatabaseFromATableOfItsName(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		syntax     sqlscript.Syntax
		text, want string
	}{
		{sqlscript.MySQL, "DROP TABLE `shop`.`a`, shop.b", "DROP TABLE `a`, b"},
		{sqlscript.MySQL, "SELECT shop.f(), 'shop.a', other.shop.id FROM(shop.a)", "SELECT f(), 'shop.a', other.shop.id FROM( a)"},
		{sqlscript.MySQL, "SELECT shop.id, shop.a.id FROM shop JOIN shop.a ON shop.id = 1", "SELECT shop.id, a.id FROM shop JOIN a ON shop.id = 1"},
		{sqlscript.MySQL, "SELECT shop.id FROM a, shop.shop", "SELECT shop.id FROM a, shop"},
		{sqlscript.MySQL, "CREATE INDEX i ON shop.a (shop)", "CREATE INDEX i ON a (shop)"},
		{sqlscript.MySQL, "CREATE TRIGGER t AFTER DELETE ON shop.a FOR EACH ROW DELETE FROM shop", "CREATE TRIGGER t AFTER DELETE ON a FOR EACH ROW DELETE FROM shop"},
		{sqlscript.Postgres, `GRANT ALL ON DATABASE "shop" TO shop`, `GRANT ALL ON DATABASE "my""test" TO shop`},
		{sqlscript.Postgres, "SELECT * FROM shop.a", "SELECT * FROM shop.a"},
	} {
		if got := sqlscript.Retarget(c.syntax, c.text, "shop", `my"test`); strings.Join(strings.Fields(got), " ") != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}
