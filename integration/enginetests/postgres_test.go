//go:build engine && testbed

package enginetests_test

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var fruit = schema.SQL("CREATE TABLE fruit (name text PRIMARY KEY); INSERT INTO fruit VALUES ('fig')")

func leaseAndQuery(t testing.TB, e *docker.Engine) {
	t.Helper()
	db := postgres.New(t, postgres.Options{Engine: e, Schema: fruit})
	if rows := expect.Value(db.Query(t.Context(), "DELETE FROM fruit RETURNING name"))(t); len(rows) != 1 {
		t.Errorf("the database held %v", rows)
	}
	expect.NoError(t, db.Cleanup(t.Context()))
}

// inOwnRun runs body in a run that is reaped while its sshd still answers: a run
// keeps its note of a database server to the end.
func inOwnRun(t *testing.T, body func(*testing.T, sshHost)) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) { body(t, sshHost(strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "ssh://"))) })
	state := t.TempDir()
	child.Env = append(child.Env, ownRun(startSSHD(t), state)...)
	childtest.Silent(t, child)
	awaitReaping(t, state)
}

func TestFiftyParallelDatabasesShareOneLogin(t *testing.T) {
	inOwnRun(t, func(t *testing.T, h sshHost) {
		together(t, 50, func(t *testing.T, _ int) { leaseAndQuery(t, docker.Default(t)) })
		if runs := h.runs(t); len(runs) != 1 {
			t.Errorf("ssh ran %d times, want once", len(runs))
		}
	})
}

func TestDatabasesAreDroppedAndLeasedAfterSSHIsKilled(t *testing.T) {
	inOwnRun(t, func(t *testing.T, h sshHost) {
		e := docker.Default(t)
		t.Run("the first use", func(t *testing.T) { leaseAndQuery(t, e) })
		held := postgres.New(t, postgres.Options{Engine: e, Schema: fruit})
		h.kill(t)
		expect.NoError(t, held.Cleanup(t.Context()))
		leaseAndQuery(t, e)
		h.kill(t)
		leaseAndQuery(t, e)
	})
}

func TestAKeptDatabaseIsReachedByTheCommandInTheLog(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		postgres.New(t, postgres.Options{Engine: docker.Default(t), Schema: fruit})
		t.Fail()
	})
	h, state := startSSHD(t), t.TempDir()
	child.Env = append(child.Env, append(ownRun(h, state), "ZUKHRUF_TESTING_KEEP=failed")...)
	log := childtest.Fails(t, child, "kept database")
	defer func() {
		for _, dir := range expect.Value(filepath.Glob(state + "/zukhruf-testing/docker-runs/*"))(t) {
			expect.Eventually(t, func() error {
				return run.Record{ID: filepath.Base(dir), Dir: dir}.Reap(t.Context(), run.Scope{Kept: true})
			})
		}
	}()
	advice := regexp.MustCompile(`at (\S+) \(after running (.+)\)`).FindStringSubmatch(log)
	if advice == nil {
		t.Fatalf("the log has no command:\n%s", log)
	}
	expect.Eventually(t, h.runs(t)[0].leftNothing)
	forward := exec.CommandContext(t.Context(), "sh", "-c", "exec "+advice[2])
	forward.Stderr = t.Output()
	expect.NoError(t, forward.Start())
	t.Cleanup(func() { _ = forward.Wait() })
	db := expect.Value(sql.Open("pgx", advice[1]))(t)
	defer db.Close()
	expect.Eventually(t, func() error { return db.QueryRow("SELECT name FROM fruit").Scan(new(string)) })
}

// BenchmarkWarmPostgres takes a database, queries it and cleans it up.
func BenchmarkWarmPostgres(b *testing.B) {
	for _, way := range []struct{ name, host string }{{"local", localHost()}, {"ssh", fromTestbed(b, "ZUKHRUF_TESTBED_SSH_HOST")}} {
		b.Run(way.name, func(b *testing.B) {
			e := docker.At(b, way.host)
			leaseAndQuery(b, e)
			for b.Loop() {
				leaseAndQuery(b, e)
			}
		})
	}
}
