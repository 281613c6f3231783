//go:build unix

package inventory

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestOnlyASilentRunLosesItsDatabases(t *testing.T) {
	t.Parallel()
	now := time.Now().UnixMicro()
	var ledger strings.Builder
	for _, entry := range []struct {
		state, run string
		stamp      any
		connected  int
	}{
		{"template", "", now, 0},
		{"leased", "dead", now, 0},
		{"leased", "bea7", now, 0},    // sends heartbeats
		{"leased", "c0", "$round", 0}, // changes in every round
		{"leased", "c1", now, 1},
		{"kept", "e0", now, 0},
		{"kept", "e1", now, 0},
		{"used", "e1", now, 0},
		{"kept", "e2", time.Now().Add(-25 * time.Hour).UnixMicro(), 0},
	} {
		fmt.Fprintf(&ledger, "db\t%s\t%s\t%v\t0\t%d\n", entry.state, entry.run, entry.stamp, entry.connected)
	}
	// The ledger never changes, so a dead run is reaped again in each later round.
	const rounds = `marker=$1
for round in 1 2 3 4; do
	export round
	: >"$marker/alive.bea7"
	drop_dead_runs "$2" 'echo "$round $1 $2"'
done
silences=$(echo "$silences" | sed 's/ 3=c1/ 59=c1/') round=61
drop_dead_runs "$2" 'echo "$round $1 $2"' | grep c1`
	output := expect.Value(exec.Command("sh", "-c", abandonedScript+rounds, "test", t.TempDir(), "cat <<END\n"+ledger.String()+"END").CombinedOutput())(t)
	expect.Equal(t, "the round, run and spared state of each drop", string(output), "4 dead none\n4 e1 kept\n4 e2 none\n61 c1 none\n")
}

func TestARunThatResumesLosesNoNewDatabase(t *testing.T) {
	t.Parallel()
	const list = `printf 'db\tused\taa\t1\t0\t0\ndb\tused\tbb\t1\t0\t0\n'`
	// While aa is being dropped, both runs get a new process. That of bb need not wait.
	const reap = `echo "dropping $1"
sh -c "$resume" resume "$marker" bb && echo "bb resumed"
{ sh -c "$resume" resume "$marker" aa && echo "aa resumed"; } &
until [ -e "$marker/alive.aa" ]; do sleep 0.01; done
sleep 0.1
echo "dropped $1"`
	cmd := exec.Command("sh", "-c", abandonedScript+`for _ in 1 2 3 4; do drop_dead_runs "$1" "$2"; done`, "test", list, reap)
	cmd.Env = append(cmd.Environ(), "marker="+t.TempDir(), "resume="+ResumeCommand("")[2])
	expect.Equal(t, "the order of events", string(expect.Value(cmd.CombinedOutput())(t)), "dropping aa\nbb resumed\ndropped aa\naa resumed\n")
}
