//go:build engine

package cli_test

import (
	"database/sql"
	"regexp"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

func TestPsAndPruneSeeAndCleanAnExistingServer(t *testing.T) {
	child := childtest.Command(t, func(t *testing.T) {
		postgres.New(t, postgres.Options{Schema: fruit})
		t.Fail()
	})
	server := postgres.Start(t, postgres.Options{})
	const foreign = "zukhruf1_0123456789abcdef"
	_, err := server.DB.Exec("CREATE DATABASE " + foreign)
	expect.NoError(t, err)
	live := postgres.New(t, postgres.Options{URL: server.URL})
	variable := "ZUKHRUF_TESTING_POSTGRES_URL"
	child.Env = append(child.Env, "ZUKHRUF_TESTING_KEEP=failed", variable+"="+server.URL)
	kept := regexp.MustCompile(`kept database (\S+) at`).FindStringSubmatch(childtest.Fails(t, child, "kept database"))[1]
	expect.Eventually(t, func() error { // the server takes a moment to notice that the child has gone
		return server.DB.QueryRow("SELECT true WHERE (SELECT count(DISTINCT application_name) FROM pg_stat_activity WHERE application_name LIKE 'zukhruf %') = 1").Scan(new(bool))
	})

	newWorld(t) // so that pruning leaves the real engine alone
	t.Setenv(variable, server.URL)
	if output := command(t, "ps", 0, variable, "leased: 1", "template: 2", "kept: "+kept); strings.Contains(output, server.Password) {
		t.Errorf("ps shows the password:\n%s", output)
	}
	command(t, "prune -dry-run", 0, "would remove kept database "+kept)
	wantDatabase(t, server.DB, kept, true)
	if output := command(t, "prune -servers", 0, "removed kept database "+kept); strings.Count(output, "removed template") != 1 {
		t.Errorf("want the idle template removed, and not the live test's:\n%s", output)
	}
	wantDatabase(t, server.DB, kept, false)
	wantDatabase(t, server.DB, foreign, true)
	expect.NoError(t, live.DB.Ping())

	t.Setenv(variable, server.As(server.User, "wrong").URL)
	command(t, "doctor", 0, "no   on a server that you run ("+variable+"): ", "password authentication failed")
	t.Chdir(t.TempDir())
	t.Setenv("GOWORK", "off")
	command(t, "ps", 1, "run this command in a module whose tests use the package postgres")
}

func wantDatabase(t *testing.T, db *sql.DB, name string, want bool) {
	t.Helper()
	var exists bool
	expect.NoError(t, db.QueryRow("SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)", name).Scan(&exists))
	if exists != want {
		t.Errorf("database %s exists: got %v, want %v", name, exists, want)
	}
}
