package inventory

import (
	_ "embed"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

// MarkerMount is where a shared server's container must have a mount. It proves to the
// scripts that stop the server that they may signal process 1.
const MarkerMount = "/zukhruf-shared-server"

//go:embed idle.sh
var idleScript string

// idleFunctions returns the shell functions by which a server stops itself. containerID is
// empty for a server that is sure to have [MarkerMount].
func idleFunctions(containerID string) string {
	return fmt.Sprintf("marker=%s short_id=%s\n%s", MarkerMount, shell.Quote(fmt.Sprintf("%.12s", containerID)), idleScript)
}

// WatchIdleness returns a prefix for the server's command. It runs the arguments that
// follow it, and stops the server after an hour with no test. The hour is counted inside
// the container, so no process on the user's machine has to keep running.
func (s Scripts) WatchIdleness() []string {
	const script = `stop_when_idle "$1" 60 60 </dev/null >/dev/null 2>&1 &
shift
exec "$@"`
	return []string{"sh", "-c", idleFunctions("") + script, "zukhruf", s.List}
}

// ThenStop wraps a command that drops databases, so that the server stops if no database
// is left.
func (s Scripts) ThenStop(command []string) []string {
	const script = `list=$1; shift; "$@" && left=$(sh -c "$list") || exit
[ -n "$left" ] || stop_server </dev/null >/dev/null 2>&1 &`
	return append([]string{"sh", "-c", idleFunctions("") + script, "zukhruf", s.List}, command...)
}

// StopWhenUnused returns the command by which a retired server stops, a moment
// after its last client has left.
func (s Scripts) StopWhenUnused(containerID string) []string {
	return []string{"sh", "-c", idleFunctions(containerID) + `stop_when_idle "$1" 2 1`, "zukhruf", s.List}
}
