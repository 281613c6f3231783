//go:build engine

package clickhouse_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestWhatATestLeavesOutsideItsDatabaseReachesNoLaterTest(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	h := server.Lease(t, schema.Schema{})
	for _, statement := range []string{
		"CREATE TABLE default.left_behind (n UInt8) ENGINE = Memory",
		replicated("default", "/left/behind"),
	} {
		mustExec(t, h, statement)
		later := server.Lease(t, schema.Schema{})
		if later.ContainerID == h.ContainerID {
			t.Errorf("after %s, a later test got the same server", statement)
		}
		if ask(t, h.DSN, "SELECT 1") != "1" {
			t.Errorf("after %s, the running test lost its database", statement)
		}
		h = later
	}

	mustExec(t, h, replicated("default", "/tables/{database}/events"))
	if later := server.Lease(t, schema.Schema{}); later.ContainerID != h.ContainerID {
		t.Error("a replicated table with a path of its own cost a server")
	}
}
