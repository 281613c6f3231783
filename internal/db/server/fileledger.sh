# The ledger of a server that cannot hold one itself is a folder in its container.
# entry.NAME has an entry's state, run, stamp and owner. owner.ID exists while
# that admin session is open. last_use has the time when the latest one opened.
cd /zukhruf-ledger || exit

# each_entry COMMAND calls the command for each entry, with its fields in variables.
each_entry() {
	for file in entry.*; do
		name=${file#entry.}
		read -r state run stamp owner 2>/dev/null <"$file" || continue
		"$@" || return
	done
}

# print_entry prints the entry as the List script must.
print_entry() {
	alive=0
	[ ! -e "owner.$owner" ] || alive=1
	printf '%s\t%s\t%s\t%s\t0\t%s\n' "$name" "$state" "$run" "$stamp" "$alive"
}

# list_entries adds a memo, by which an idle server can be told from one that is in use.
list_entries() {
	each_entry print_entry
	set -- owner.*
	name=last_use state=memo run= owner=${1#owner.}
	if read -r stamp 2>/dev/null <last_use; then print_entry; fi
}

# reap_entry RUN STATE drops the entry if it is the run's, unless it has that state.
reap_entry() {
	if [ "$run" = "$1" ] && [ "$state" != "$2" ]; then
		sh -c "$drop_script" drop "$name" </dev/null >&2 && rm -f "$file"
	fi
}

# swap_entry NAME STATE OWNER LINE writes the line if the entry has that state and owner.
swap_entry() {
	read -r state run stamp owner 2>/dev/null <"entry.$1" && [ "$state $owner" = "$2 $3" ] && echo "$4" >"entry.$1" && echo swapped
}

# keep_entry RUN NAME marks one of the run's leased entries as kept.
keep_entry() {
	if read -r state run stamp owner <"entry.$2" && [ "$run $state" = "$1 leased" ]; then
		echo "kept $run $stamp $owner" >"entry.$2"
	fi
}
