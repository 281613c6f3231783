//go:build engine && testbed

// Package local_test has the tests of local database servers that the dialects' own
// suites do not cover.
package local_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/cli"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/sys/tcptable"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/localtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func goEnv(t *testing.T, name string) string {
	value, err := exec.Command("go", "env", name).Output()
	expect.NoError(t, err)
	return strings.TrimSpace(string(value))
}

// The test runs in namespaces of its own, in which the default socket's folder is empty,
// and whose processes end with it.
func TestTheReadmesFirstExamplePassesWithNoEngineAndNoVariable(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	expect.NoError(t, err)
	example := string(regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(readme)[1])
	dir := t.TempDir()
	expect.NoError(t, os.CopyFS(dir+"/migrations", os.DirFS("../../examples/postgres/migrations")))
	expect.NoError(t, os.WriteFile(dir+"/orders_test.go", []byte(example), 0o600))
	pinned := strings.Replace(example, "Options{", `Options{Image: "postgres:13", `, 1)
	expect.NoError(t, os.WriteFile(dir+"/pinned_test.go", []byte(pinned), 0o600))

	cmd := exec.Command("unshare", "--mount", "--ipc", "--pid", "--fork", "--mount-proc", "sh", "-c", `set -e
		mount -t tmpfs none /var/run
		mount -t tmpfs -o size=4g none /dev/shm
		go test -vet=off "$1/orders_test.go"
		cat /dev/shm/*/s/*/record.json
		! go test -vet=off "$1/pinned_test.go"`, "sh", dir)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + goEnv(t, "GOROOT") + "/bin:/usr/bin:/bin"}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOWORK", "GOFLAGS", "GOPROXY", "CGO_ENABLED"} {
		cmd.Env = append(cmd.Env, name+"="+goEnv(t, name))
	}
	output, err := cmd.CombinedOutput()
	for _, want := range []string{
		"ok  \tcommand-line-arguments", `"Image":"local/postgres:15.`,
		"Docker is required for container-backed tests: no engine is at unix:///var/run/docker.sock",
		"the image postgres:13 asks for version 13", "/usr/lib/postgresql/15/bin/postgres (version 15.",
	} {
		if err != nil || !bytes.Contains(output, []byte(want)) {
			t.Fatalf("got %v, and want %q in:\n%s", err, want, output)
		}
	}
}

func TestAServerListensOnLoopbackOnlyAndWantsItsOwnPassword(t *testing.T) {
	localtest.UseEngine(t)
	for driver, start := range map[string]func() *database.Handle{
		"pgx": func() *database.Handle {
			return postgres.Start(t, postgres.Options{Image: "postgres:15-alpine", Settings: map[string]string{"listen_addresses": "*"}})
		},
		"mysql": func() *database.Handle {
			return mariadb.Start(t, mariadb.Options{Image: "mariadb:10.11", Settings: map[string]string{"bind-address": "0.0.0.0"}})
		},
	} {
		first, second := start(), start() // both boot from one cached data folder
		for _, password := range []string{"", first.Password} {
			db, err := sql.Open(driver, second.As(second.User, password).DSN)
			expect.NoError(t, err)
			if err := db.Ping(); err == nil {
				t.Errorf("%s takes the password %q", second.Image, password)
			}
			expect.NoError(t, db.Close())
		}
		sockets, _ := tcptable.Read(os.Getpid(), uint16(second.Port))
		var listeners []string
		for _, s := range sockets {
			if s.Listening {
				listeners = append(listeners, s.Addr.String())
			}
		}
		if fmt.Sprint(listeners) != "[127.0.0.1]" {
			t.Errorf("%s listens on %v", second.Image, listeners)
		}
	}
}

func TestWhatALocalServerCannotBeIsRefusedByName(t *testing.T) {
	localtest.UseEngine(t)
	spytest.Fails(t, func(t testing.TB) { postgres.New(t, postgres.Options{Image: "postgis/postgis:15-3.4"}) },
		"not for postgis/postgis:15-3.4", "(version 15.")
	spytest.Fails(t, func(t testing.TB) { mysql.New(t, mysql.Options{Image: "mysql:8.0"}) },
		"asks for version 8.0", "(version 9.6.", "/usr/sbin/mysqld (it is another product")
	spytest.Fails(t, func(t testing.TB) { mariadb.Start(t, mariadb.Options{Image: "mariadb:10.6"}) },
		"asks for version 10.6", "(version 10.11.")
	spytest.Fails(t, func(t testing.TB) { mysql.New(t, mysql.Options{Env: map[string]string{"MYSQL_USER": "app"}}) },
		"Options.Env sets MYSQL_USER")

	// A server for any version must not be handed to a test that names the default image.
	postgres.New(t, postgres.Options{})
	spytest.Fails(t, func(t testing.TB) { postgres.New(t, postgres.Options{Image: postgres.DefaultImage}) }, "asks for version 18")
}

func TestTheCommandListsOpensAndRemovesALocalServer(t *testing.T) {
	body := func(t *testing.T) {
		postgres.New(t, postgres.Options{Schema: schema.SQL("CREATE TABLE orders AS SELECT 'tea' AS item")})
		t.Error("this test fails")
	}
	childtest.Command(t, body) // in the child, this is where the test ends
	dir := localtest.UseEngine(t)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	child := childtest.Command(t, body)
	child.Env = append(child.Env, acquire.KeepVariable+"=failed", run.IDVariable+"=", run.DirVariable+"=")
	childtest.Fails(t, child, "kept database")

	for _, step := range []struct{ command, want string }{
		{"ps", `(?s)Engine: local://.*local/postgres:15\.\d+ .* kept: 1`},
		{"connect -- -At -c TABLE\torders", "^tea\n$"},
		{"prune -servers", `(?s)kept database.*removed shared server \w+ \(local/postgres:15`},
		{"ps", "(?s)No shared servers.*No runs.*No kept fixtures"},
	} {
		var output strings.Builder
		if status := cli.Main(strings.Split(step.command, " "), &output, &output); status != 0 || !regexp.MustCompile(step.want).MatchString(output.String()) {
			t.Fatalf("zukhruf %s exited with %d, and printed:\n%s\nwant %s", step.command, status, &output, step.want)
		}
	}
	if left, _ := filepath.Glob(dir + "/*/s/*"); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
