//go:build engine

package clickhouse_test

import (
	"context"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// replicated makes the table events, with the given path in Keeper.
func replicated(cluster, path string) string {
	return "CREATE TABLE events ON CLUSTER " + cluster + " (id UInt64) ENGINE = ReplicatedMergeTree('" + path + "', '{replica}') ORDER BY id"
}

// asCode hides a statement from everything that reads a schema's SQL.
func asCode(statement string) schema.Schema {
	return schema.Func(func(ctx context.Context, h *database.Handle) error {
		_, err := h.DB.ExecContext(ctx, statement)
		return err
	})
}

// wantFreshEvents inserts the same block as every other test. Tables that shared
// a path would replicate it to each other, or discard it as a duplicate.
func wantFreshEvents(t testing.TB, h *database.Handle) {
	t.Helper()
	before := ask(t, h.DSN, "SELECT count() FROM events")
	mustExec(t, h, "INSERT INTO events SELECT toUInt64(1) AS id")
	if after := ask(t, h.DSN, "SELECT count() FROM events"); before != "0" || after != "1" {
		t.Errorf("the table had %s rows before an insert of one, and has %s", before, after)
	}
}

func TestReplicatedTablesAndOnClusterWorkOnTheSharedServer(t *testing.T) {
	t.Parallel()
	o := clickhouse.Options{Image: image, Schema: schema.SQL(replicated("'{cluster}'", "/clickhouse/tables/{shard}/{database}/{table}"))}
	first, second := clickhouse.New(t, o), clickhouse.New(t, o)
	if first.ContainerID != second.ContainerID {
		t.Error("the two databases are on different servers")
	}
	wantFreshEvents(t, first)
	wantFreshEvents(t, second)
	mustExec(t, first, "CREATE TABLE everywhere AS events ENGINE = Distributed('{cluster}', "+first.Name+", events)")
	for _, local := range []string{"1", "0"} {
		if got := ask(t, first.DSN+"?prefer_localhost_replica="+local, "SELECT count() FROM everywhere"); got != "1" {
			t.Errorf("with prefer_localhost_replica=%s, the cluster has %s rows", local, got)
		}
	}

	tables := "SELECT count() FROM system.zookeeper WHERE path = '/clickhouse/tables/01/" + first.Name + "'"
	before := ask(t, second.DSN, tables)
	if err := first.Cleanup(t.Context()); err != nil {
		t.Fatal(err)
	}
	if after := ask(t, second.DSN, tables); before != "1" || after != "0" {
		t.Errorf("Keeper had %s of the database's tables before its cleanup, and has %s", before, after)
	}
}

func TestTestsNeverShareAPathInKeeper(t *testing.T) {
	t.Parallel()
	for kind, s := range map[string]schema.Schema{
		"SQL, on a cluster of its own naming": schema.SQL(replicated("analytics", "/clickhouse/tables/{shard}/events")),
		"code":                                asCode(replicated("default", "/clickhouse/tables/{shard}/by_code")),
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := subject.Private(t)
			first, second := server.Lease(t, s), server.Lease(t, s)
			wantFreshEvents(t, first)
			wantFreshEvents(t, second)
		})
	}
}

// The testbed's server has no CREATE DICTIONARY, so the statement only looks like one.
func TestADictionarysPasswordlessUserIsShutOffTheNetwork(t *testing.T) {
	t.Parallel()
	h := clickhouse.Start(t, clickhouse.Options{Image: image, Schema: schema.SQL("SELECT 'SOURCE(CLICKHOUSE(TABLE fruit))'")})
	if h.User != "zukhruf" || ask(t, h.DSN, "SELECT 1") != "1" {
		t.Errorf("the test's user is %q", h.User)
	}
	for _, user := range []string{"default", h.User} {
		if _, err := h.As(user, "").Query(t.Context(), "SELECT 1"); err == nil || !strings.Contains(err.Error(), user) {
			t.Errorf("logging in as %s with no password: %v", user, err)
		}
	}
}
