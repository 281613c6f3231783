package schema_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/schema"
)

// The tests in compat/migrators compare the tables with those of the real tools.
func TestAFolderGetsTheVersionTableOfItsOwnTool(t *testing.T) {
	t.Parallel()
	const (
		goose, dbmate = "-- +goose Up\n", "-- migrate:up\n"
		tables        = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name"
		latest        = "SELECT version || ':' || dirty FROM schema_migrations"
		all           = "SELECT version FROM schema_migrations ORDER BY version"
		gooseVersions = "SELECT version_id FROM goose_db_version ORDER BY id"
	)
	for name, c := range map[string]struct {
		steps       []folder
		query, want string
	}{
		"dbmate keeps leading zeros": {[]folder{{"001_a.sql": dbmate, "002b.sql": dbmate}}, all, "001 002"},
		"plain files":                {[]folder{{"1_a.sql": ""}}, tables, ""},
		"Flyway":                     {[]folder{{"V1__a.sql": ""}}, tables, ""},
		"the markers of two tools":   {[]folder{{"1_a.sql": goose, "2_b.sql": dbmate}}, tables, ""},
		"names that the tool skips":  {[]folder{{"1-a.up.sql": "", "1.1_b.up.sql": ""}}, tables, ""},
		"up files with a marker":     {[]folder{{"1_a.up.sql": "-- +migrate Up\n"}}, latest, "1:0"},
		"up files with both markers": {[]folder{{"1_a.up.sql": goose + "-- +goose Down\n"}}, tables, "goose_db_version"},
		"tern, not on Postgres":      {[]folder{{"1_a.sql": "", "tern.conf": ""}}, tables, ""},

		"Diesel": {[]folder{{"1_a/up.sql": ""}}, tables, ""},
		"Diesel, if a file needs it": {[]folder{{
			"2024-01-02-100000_a/up.sql": "", "2024-01-03-100000_b/up.sql": "UPDATE __diesel_schema_migrations SET version = version || 'x'",
		}}, "SELECT version FROM __diesel_schema_migrations ORDER BY 1", "20240102100000x 20240103100000"},

		"a file changes it": {[]folder{{"1_a.up.sql": "ALTER TABLE schema_migrations ADD COLUMN note text", "2_b.up.sql": ""}}, latest, "2:0"},
		"a file deletes from it": {[]folder{{
			"1_a.sql": goose, "2_b.sql": goose + "DELETE FROM goose_db_version WHERE version_id = 1", "3_c.sql": goose,
		}}, gooseVersions, "0 2 3"},
		"a file makes the tool's table": {[]folder{{
			"1_a.sql": dbmate + `CREATE TABLE "schema_migrations" (version text PRIMARY KEY); INSERT INTO schema_migrations VALUES ('0'), ('1')`, "2_b.sql": dbmate,
		}}, all, "0 1 2"},
		"a file makes another table of that name": {[]folder{{
			"1_a.up.sql": "CREATE TABLE IF NOT EXISTS main.schema_migrations (version text, name text)", "2_b.up.sql": "INSERT INTO schema_migrations VALUES ('mine', 'b')",
		}}, all, "mine"},

		"goose's folders share it":          {[]folder{{"1_a.sql": goose, "2_b.sql": goose}, {"1_c.sql": goose, "3_d.sql": goose}}, gooseVersions, "0 1 2 3"},
		"golang-migrate's first folder":     {[]folder{{"1_a.up.sql": "", "2_b.up.sql": ""}, {"900_seed.up.sql": ""}}, latest, "2:0"},
		"sql-migrate's first folder":        {[]folder{{"1.sql": "-- +migrate Up"}, {"2.sql": "-- +migrate Up"}}, "SELECT id FROM gorp_migrations", "1.sql"},
		"two tools with one name for it":    {[]folder{{"1_a.up.sql": ""}, {"2_b.sql": dbmate}}, latest, "1:0"},
		"a step renames it between folders": {[]folder{{"1_a.up.sql": ""}, {"rename.sql": "ALTER TABLE schema_migrations RENAME TO core"}, {"7_b.up.sql": ""}}, "SELECT version FROM core UNION SELECT version FROM schema_migrations", "1 7"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var steps []schema.Schema
			for _, files := range c.steps {
				steps = append(steps, files.schema())
			}
			wantColumn(t, mustApply(t, schema.Steps(steps...)), c.query, c.want)
		})
	}
	wantColumn(t, mustApply(t, schema.SQL(goose)), tables, "")
}
