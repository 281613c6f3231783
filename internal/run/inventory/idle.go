package inventory

import _ "embed"

// idleScript defines the shell functions by which a server stops itself.
//
//go:embed idle.sh
var idleScript string

// WatchIdleness returns a prefix for the server's command. It runs the arguments that
// follow it, and stops the server after an hour with no test. The hour is counted inside
// the container, so no process on the user's machine has to keep running.
func (s Scripts) WatchIdleness() []string {
	const script = `stop_when_idle "$1" 60 60 </dev/null >/dev/null 2>&1 &
shift
exec "$@"`
	return []string{"sh", "-c", idleScript + script, "zukhruf", s.List}
}

// ThenStop wraps a command that drops databases, so that the server stops if no database
// is left.
func (s Scripts) ThenStop(command []string) []string {
	const script = `list=$1; shift; "$@" && left=$(sh -c "$list") || exit
[ -n "$left" ] || stop_server </dev/null >/dev/null 2>&1 &`
	return append([]string{"sh", "-c", idleScript + script, "zukhruf", s.List}, command...)
}

// StopWhenUnused returns the command by which a retired server stops, a moment
// after its last client has left.
func (s Scripts) StopWhenUnused() []string {
	return []string{"sh", "-c", idleScript + `stop_when_idle "$1" 2 1`, "zukhruf", s.List}
}
