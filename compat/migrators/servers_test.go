//go:build engine

package migrators_test

import (
	"database/sql"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	migratedb "github.com/golang-migrate/migrate/v4/database"
	migratemysql "github.com/golang-migrate/migrate/v4/database/mysql"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/google/go-cmp/cmp"
	"github.com/pressly/goose/v3"

	"github.com/zukhruf-testing/zukhruf/compat/migrators"
	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var restrictKey = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

func newPostgres(t testing.TB, s schema.Schema) *database.Handle {
	return postgres.New(t, postgres.Options{Schema: s})
}

func pgDump(t testing.TB, db *database.Handle) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "docker", "exec", "-e", "PGPASSWORD="+db.Password, db.ContainerID,
		"pg_dump", "-h", "127.0.0.1", "-U", db.User, "-d", db.Name, "--no-owner",
	).CombinedOutput()
	if err != nil {
		t.Fatalf("pg_dump: %v\n%s", err, out)
	}
	return restrictKey.ReplaceAllString(string(out), "")
}

func TestFilesGivesWhatTheFoldersOwnToolGives(t *testing.T) {
	t.Parallel()
	gooseFiles, migrateFiles := os.DirFS("testdata/goose"), os.DirFS("testdata/migrate")
	for name, c := range map[string]struct{ tool, files schema.Schema }{
		"goose":          {migrators.Goose(goose.DialectPostgres, gooseFiles), schema.Files(gooseFiles)},
		"golang-migrate": {migrators.GolangMigrate(migrateFiles), schema.Files(migrateFiles)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := timestamp.ReplaceAllString(pgDump(t, newPostgres(t, c.tool)), "a time")
			if !strings.Contains(want, "FIRST; IT'S") || !strings.Contains(want, "purchase_customer") {
				t.Fatalf("the tool did not run its migrations:\n%s", want)
			}
			if diff := cmp.Diff(want, timestamp.ReplaceAllString(pgDump(t, newPostgres(t, c.files)), "a time")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEachToolFindsItsOwnDatabaseOnPostgres(t *testing.T) {
	t.Parallel()
	compareWithTools(t, dialect{
		name: "postgres", driver: "pgx", new: newPostgres, dump: pgDump,
		forMigrate: func(db *sql.DB) (migratedb.Driver, error) { return migratepgx.WithInstance(db, &migratepgx.Config{}) },
	})
}

func TestEachToolFindsItsOwnDatabaseOnMySQLAndMariaDB(t *testing.T) {
	t.Parallel()
	for name, newDatabase := range map[string]func(testing.TB, schema.Schema) *database.Handle{
		"mysql": func(t testing.TB, s schema.Schema) *database.Handle { return mysql.New(t, mysql.Options{Schema: s}) },
		"mariadb": func(t testing.TB, s schema.Schema) *database.Handle {
			return mariadb.New(t, mariadb.Options{Schema: s})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			compareWithTools(t, dialect{
				name: "mysql", driver: "mysql", new: newDatabase,
				forMigrate: func(db *sql.DB) (migratedb.Driver, error) {
					return migratemysql.WithInstance(db, &migratemysql.Config{})
				},
				dump: dumpByQueries("SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY name",
					"SHOW CREATE TABLE %s", "SELECT * FROM %s ORDER BY 1"),
			})
		})
	}
}
