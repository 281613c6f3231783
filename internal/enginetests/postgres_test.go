//go:build engine && testbed

package enginetests_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var fruit = schema.SQL("CREATE TABLE fruit (name text PRIMARY KEY); INSERT INTO fruit VALUES ('fig')")

func leaseAndQuery(t testing.TB, e *docker.Engine) {
	t.Helper()
	db := postgres.New(t, postgres.Options{Engine: e, Schema: fruit})
	if rows := must(db.Query(t.Context(), "DELETE FROM fruit RETURNING name"))(t); len(rows) != 1 {
		t.Errorf("the database held %v", rows)
	}
	check(t, db.Cleanup(t.Context()))
}

func TestFiftyParallelDatabasesShareOneLogin(t *testing.T) {
	t.Parallel()
	h := startSSHD(t)
	together(t, 50, func(t *testing.T, _ int) { leaseAndQuery(t, docker.At(t, h.url())) })
	if runs := h.runs(t); len(runs) != 1 {
		t.Errorf("ssh ran %d times, want once", len(runs))
	}
}

func TestDatabasesAreDroppedAndLeasedAfterSSHIsKilled(t *testing.T) {
	t.Parallel()
	h := startSSHD(t)
	e := docker.At(t, h.url())
	t.Run("the first use", func(t *testing.T) { leaseAndQuery(t, e) })
	held := postgres.New(t, postgres.Options{Engine: e, Schema: fruit})
	h.kill(t)
	check(t, held.Cleanup(t.Context()))
	leaseAndQuery(t, e)
	h.kill(t)
	leaseAndQuery(t, e)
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
