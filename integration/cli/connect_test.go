//go:build engine

package cli_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/cli"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

var fruit = schema.SQL("CREATE TABLE fruit (name text); INSERT INTO fruit VALUES ('fig')")

// keepIn gives the command, and the children of this test, a state folder and a
// temporary folder of their own. It prunes them when the test ends.
func keepIn(t *testing.T) (env []string) {
	state, temporary := t.TempDir(), t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	t.Setenv("TMPDIR", temporary)
	t.Cleanup(func() {
		command(t, "prune", 0)
		if listing := ps(); !strings.Contains(listing, "No kept fixtures.") {
			t.Errorf("after prune:\n%s", listing)
		}
	})
	return []string{"XDG_STATE_HOME=" + state, "TMPDIR=" + temporary, "ZUKHRUF_TESTING_KEEP=failed", run.IDVariable + "=", run.DirVariable + "="}
}

// ps ignores the status, since other tests' servers may stop while it looks.
func ps() string {
	var output strings.Builder
	cli.Main([]string{"ps"}, &output, &output)
	return output.String()
}

func pipeToStdin(t *testing.T, text string) {
	path := filepath.Join(t.TempDir(), "input")
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	input, err := os.Open(path)
	expect.NoError(t, err)
	original := os.Stdin
	os.Stdin = input
	t.Cleanup(func() { os.Stdin = original; input.Close() })
}

func wantFig(t *testing.T, url string) {
	t.Helper()
	db, err := sql.Open("pgx", url)
	expect.NoError(t, err)
	defer db.Close()
	var name string
	if err := db.QueryRow("SELECT name FROM fruit").Scan(&name); err != nil || name != "fig" {
		t.Errorf("%s gave %q and %v", url, name, err)
	}
}

func TestConnectOpensEachKindOfKeptDatabase(t *testing.T) {
	child := childtest.Command(t, func(t *testing.T) {
		t.Run("New", func(t *testing.T) { postgres.New(t, postgres.Options{Schema: fruit}); t.Fail() })
		t.Run("SQLite", func(t *testing.T) { sqlite.New(t, sqlite.Options{Schema: fruit}); t.Fail() })
		t.Run("Start", func(t *testing.T) {
			postgres.Start(t, postgres.Options{Schema: fruit, Database: "a b=c", Password: `p'a"s$ ;`})
			go panic("as a timeout does")
			select {}
		})
	}, "-test.v")
	child.Env = append(child.Env, keepIn(t)...)
	log := childtest.Fails(t, child, "zukhruf connect zukhruf1_", "zukhruf connect postgres@")
	listing := ps()
	// Everything up to white space must be the URL. Over SSH it needs a forward first.
	urls := regexp.MustCompile(`(postgresql://\S+)( \(after running)?`).FindAllStringSubmatch(log, -1)
	if !strings.Contains(listing, "sqlite:///") {
		t.Errorf("ps does not show the SQLite database:\n%s", listing)
	}
	if len(urls) != 2 {
		t.Fatalf("want two URLs in the log:\n%s", log)
	}
	for _, url := range urls {
		if !strings.Contains(listing, url[0]) {
			t.Errorf("ps does not show %s:\n%s", url[0], listing)
		}
		if url[2] == "" {
			wantFig(t, url[1])
		}
	}
	for _, kind := range []string{"New", "Start", "SQLite"} {
		test := t.Name() + "/" + kind
		command(t, "prune -dry-run", 0, " of "+test+"\n")
		pipeToStdin(t, "SELECT upper(name) FROM fruit;\n")
		command(t, "connect "+test, 0, "FIG")
	}
	pipeToStdin(t, "SELECT * FROM vegetables;\n")
	command(t, "connect "+t.Name()+"/New -- -v ON_ERROR_STOP=1", 3, `relation "vegetables" does not exist`)
}

func TestACrashKeepsADatabaseOnAnExistingServer(t *testing.T) {
	child := childtest.Command(t, func(t *testing.T) {
		t.Run("passes", func(t *testing.T) { postgres.New(t, postgres.Options{Schema: fruit}) })
		postgres.New(t, postgres.Options{Schema: fruit})
		go panic("as a timeout does")
		select {}
	})
	server := postgres.Start(t, postgres.Options{})
	child.Env = append(child.Env, "ZUKHRUF_TESTING_KEEP=failed", "ZUKHRUF_TESTING_POSTGRES_URL="+server.URL)
	log := childtest.Fails(t, child, "it is dropped after a day")
	kept := regexp.MustCompile(`kept database (\S+) at`).FindAllStringSubmatch(log, -1)
	if len(kept) != 1 || strings.Contains(log, server.Password) {
		t.Fatalf("want one kept database, and no password:\n%s", log)
	}
	postgres.New(t, postgres.Options{URL: server.URL}) // it drops what dead processes left
	wantFig(t, strings.Replace(server.URL, "/"+server.Name+"?", "/"+kept[0][1]+"?", 1))
}

func TestACrashShowsTheServersLogForItsOwnDatabases(t *testing.T) {
	for _, keep := range []string{"", "failed"} {
		t.Run("keep="+keep, func(t *testing.T) {
			child := childtest.Command(t, func(t *testing.T) {
				t.Run("passes", func(t *testing.T) {
					_, _ = postgres.New(t, postgres.Options{}).DB.Exec("SELECT * FROM of_the_passed_test")
				})
				_, _ = postgres.New(t, postgres.Options{}).DB.Exec("SELECT * FROM of_the_crashed_test")
				go panic("as a timeout does")
				select {}
			})
			child.Env = append(append(child.Env, keepIn(t)...), "ZUKHRUF_TESTING_KEEP="+keep)
			log := childtest.Fails(t, child, `relation "of_the_crashed_test" does not exist`)
			hinted := strings.Contains(log, "run it with ZUKHRUF_TESTING_KEEP=failed")
			if strings.Contains(log, "of_the_passed_test") || hinted != (keep == "") {
				t.Errorf("want no line of the test that passed, and the hint only without the variable:\n%s", log)
			}
		})
	}
}
