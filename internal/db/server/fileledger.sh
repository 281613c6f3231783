# The ledger of a server that cannot hold one itself is a folder in its container.
# entry.NAME has an entry's state, run, stamp and owner. owner.ID.PID exists while
# the shell PID serves the admin session ID. last_use has the time when the latest
# session opened.
ledger=$ZUKHRUF_ROOT/zukhruf-ledger

# open_session ID STAMP makes this shell the session's, and prints when the
# container's first process started. A local server is never restarted.
open_session() {
	session_file=$ledger/owner.$1.$$
	trap 'rm -f "$session_file"' EXIT
	trap exit HUP PIPE
	echo >"$session_file" && echo "$2" >"$ledger/last_use" || exit
	[ -z "$ZUKHRUF_ROOT" ] || return
	read -r stat </proc/1/stat
	set -- ${stat##*) }
	echo "${20}"
}

# session_alive ID succeeds if the session has a shell, or any session if ID is *.
# A shell that was killed has left its file behind.
session_alive() {
	for shell in "$ledger"/owner.$1.*; do
		[ -e "$shell" ] && kill -0 "${shell##*.}" 2>/dev/null && return
	done
	return 1
}

# each_entry COMMAND calls the command for each entry, with its fields in variables.
# It fails if any of the calls did.
each_entry() {
	failed=0
	for file in "$ledger"/entry.*; do
		name=${file##*.}
		read -r state run stamp owner 2>/dev/null <"$file" || continue
		"$@" || failed=1
	done
	return $failed
}

# print_entry prints the entry as the List script must.
print_entry() {
	if session_alive "$owner"; then alive=1; else alive=0; fi
	printf '%s\t%s\t%s\t%s\t0\t%s\n' "$name" "$state" "$run" "$stamp" "$alive"
}

# list_entries adds a memo, by which an idle server can be told from one that is in use.
list_entries() {
	each_entry print_entry
	name=last_use state=memo run= owner='*'
	if read -r stamp 2>/dev/null <"$ledger/last_use"; then print_entry; fi
}

# reap_entry RUN STATE drops the entry if it is the run's, unless it has that state.
reap_entry() {
	if [ "$run" = "$1" ] && [ "$state" != "$2" ]; then
		sh -c "$drop_script" drop "$name" </dev/null >&2 && rm -f "$file"
	fi
}

# add_entry NAME LINE writes a new entry.
add_entry() { echo "$2" >"$ledger/entry.$1" && echo added; }

# remove_entry NAME removes the entry, if there is one.
remove_entry() { rm -f "$ledger/entry.$1"; }

# swap_entry NAME STATE OWNER LINE writes the line if the entry has that state and owner.
swap_entry() {
	file=$ledger/entry.$1
	read -r state run stamp owner 2>/dev/null <"$file" && [ "$state $owner" = "$2 $3" ] && echo "$4" >"$file" && echo swapped
}

# keep_entry RUN NAME marks one of the run's leased entries as kept.
keep_entry() {
	file=$ledger/entry.$2
	if read -r state run stamp owner <"$file" && [ "$run $state" = "$1 leased" ]; then
		echo "kept $run $stamp $owner" >"$file"
	fi
}
