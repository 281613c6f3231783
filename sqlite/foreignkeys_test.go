package sqlite_test

import (
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

func TestMigrationsRunWithoutForeignKeysAndTheTestWithThem(t *testing.T) {
	t.Parallel()
	const (
		tables = `CREATE TABLE role (id integer PRIMARY KEY); CREATE TABLE permission (role REFERENCES role ON DELETE CASCADE);
			INSERT INTO role VALUES (1); INSERT INTO permission VALUES (1), (1);`
		rebuild = "CREATE TABLE new (id integer PRIMARY KEY); INSERT INTO new SELECT * FROM role; DROP TABLE role; ALTER TABLE new RENAME TO role;"
		remove  = "DELETE FROM role;"
		turnOn  = "PRAGMA foreign_keys = ON;"
		up      = "-- +goose Up\n"
	)
	files := func(nameAndContent ...string) schema.Schema {
		fsys := fstest.MapFS{}
		for i := 0; i < len(nameAndContent); i += 2 {
			fsys[nameAndContent[i]] = &fstest.MapFile{Data: []byte(nameAndContent[i+1])}
		}
		return schema.Files(fsys)
	}
	rebuilding := files("1_a.sql", up+tables, "2_b.sql", up+rebuild)
	for name, c := range map[string]struct {
		options     sqlite.Options
		permissions string
	}{
		"a rebuild":                         {sqlite.Options{Schema: rebuilding}, "2"},
		"the options ask for them":          {sqlite.Options{Schema: rebuilding, Pragmas: map[string]string{"foreign_keys": "ON"}}, "0"},
		"a pragma in a tool's transaction":  {sqlite.Options{Schema: files("1_a.up.sql", tables+turnOn, "2_b.up.sql", rebuild)}, "2"},
		"a pragma outside that transaction": {sqlite.Options{Schema: files("1_a.sql", "-- +goose NO TRANSACTION\n"+up+tables+turnOn+remove)}, "0"},
		"a pragma in a plain file":          {sqlite.Options{Schema: files("1_a.sql", tables+turnOn+remove)}, "0"},
		"Prisma":                            {sqlite.Options{Schema: files("1_a/migration.sql", tables+remove, "migration_lock.toml", "")}, "0"},
		"a script of rows":                  {sqlite.Options{Schema: schema.SQL(tables + remove)}, "0"},
		"a script that rebuilds":            {sqlite.Options{Schema: schema.SQL(tables + rebuild)}, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := sqlite.New(t, c.options).DB
			want(t, db, "SELECT count(*) FROM permission", c.permissions)
			want(t, db, "PRAGMA foreign_keys", "1")
		})
	}
}
