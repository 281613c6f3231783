//go:build engine && clickhouse

// These tests need a current ClickHouse image. They have never been run.

package clickhouse_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestADictionaryOverALocalTableLoads(t *testing.T) {
	t.Parallel()
	const dictionary = `CREATE DICTIONARY ripe (name String, size UInt64) PRIMARY KEY name
		SOURCE(CLICKHOUSE(QUERY 'SELECT \'fig\' AS name, 7 AS size')) LAYOUT(COMPLEX_KEY_HASHED()) LIFETIME(0)`
	for kind, s := range map[string]schema.Schema{"SQL": schema.SQL(dictionary), "code": asCode(dictionary)} {
		h := clickhouse.New(t, clickhouse.Options{Image: image, Schema: s})
		if got := ask(t, h.DSN, "SELECT size FROM ripe"); got != "7" {
			t.Errorf("a dictionary made by %s holds %s", kind, got)
		}
	}
}

func TestAReplicatedTableNeedsNoPath(t *testing.T) {
	t.Parallel()
	for _, onCluster := range []string{"", "ON CLUSTER default"} {
		o := clickhouse.Options{Image: image, Schema: schema.SQL("CREATE TABLE events " + onCluster + " (id UInt64) ENGINE = ReplicatedMergeTree ORDER BY id")}
		wantFreshEvents(t, clickhouse.New(t, o))
		wantFreshEvents(t, clickhouse.New(t, o))
	}
}

func TestTheUserManagesTheWholeServerAndLaterTestsDoNotNotice(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	for _, statements := range [][]string{
		{"CREATE NAMED COLLECTION bucket AS name = 'fruit'"},
		{"CREATE FUNCTION twice AS (n) -> 2 * n"},
		{"CREATE USER app IDENTIFIED BY 'secret'", "GRANT ALL ON *.* TO app"},
	} {
		for range 2 {
			h := server.Lease(t, schema.Schema{})
			for _, statement := range statements {
				mustExec(t, h, statement)
			}
		}
	}
}
