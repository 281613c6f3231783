//go:build engine

package migrators_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pressly/goose/v3"

	"github.com/zukhruf-testing/zukhruf/compat/migrators"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var restrictKey = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

// dump returns all that s makes, less the tools' bookkeeping tables.
func dump(t *testing.T, s schema.Schema) string {
	t.Helper()
	db := postgres.New(t, postgres.Options{Schema: s})
	out, err := exec.CommandContext(t.Context(), "docker", "exec", "-e", "PGPASSWORD="+db.Password, db.ContainerID,
		"pg_dump", "-h", "127.0.0.1", "-U", db.User, "-d", db.Name, "--no-owner", "-T", "*.goose_db_version*", "-T", "*.schema_migrations",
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
			want := dump(t, c.tool)
			if !strings.Contains(want, "FIRST; IT'S") || !strings.Contains(want, "purchase_customer") {
				t.Fatalf("the tool did not run its migrations:\n%s", want)
			}
			if diff := cmp.Diff(want, dump(t, c.files)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
