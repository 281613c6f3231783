package inventory

import (
	_ "embed"
	"strconv"
)

//go:embed abandoned.sh
var abandonedScript string

// DropAbandoned returns a prefix for the server's command. It runs the arguments that follow
// it, and drops the databases of each run that has died. It is for a server that may outlive
// the machine of a run, and so the run's reaper. With stopWhenEmpty, the server stops when it
// has dropped its last database.
func (s Scripts) DropAbandoned(stopWhenEmpty bool) []string {
	const script = `drop_abandoned "$1" "$2" "$3" </dev/null >/dev/null 2>&1 &
shift 3
exec "$@"`
	return []string{"sh", "-c", idleFunctions("") + abandonedScript + script, "zukhruf", s.List, s.Reap, strconv.FormatBool(stopWhenEmpty)}
}

// HeartbeatCommand returns the command that tells [Scripts.DropAbandoned], at each line of its
// input, that a run is alive.
func HeartbeatCommand(run string) []string {
	return []string{"sh", "-c", `while read -r _; do : >"$1"; done`, "heartbeat", MarkerMount + "/alive." + run}
}

// ResumeCommand returns the command that a new process of an older run must finish before it takes
// a database. The run has sent no heartbeat between its processes, so it may just have been found dead.
func ResumeCommand(run string) []string {
	return []string{"sh", "-c", `: >"$1/alive.$2"; while [ -e "$1/dropping.$2" ]; do sleep 1; done`, "resume", MarkerMount, run}
}
