# These functions need those of idle.sh.

# drop_abandoned LIST REAP STOP looks at the ledger every five seconds, and drops the databases
# of dead runs. If STOP is true, it stops the server once it has dropped the last one.
drop_abandoned() {
	while sleep 5; do
		drop_dead_runs "$1" "$2" && "$3" && left=$(sh -c "$1") && [ -z "$left" ] && stop_server
	done
}

# drop_dead_runs LIST REAP is one round. It succeeds if it has dropped anything.
#
# A run is silent in a round if it has sent no heartbeat, and none of its entries has changed.
# It is dead after three silent rounds in a row. If it still seems to be connected, it gets
# five minutes: either it cannot reach the cluster's API, or its machine has vanished without
# closing the connection. A dead run's kept databases stay for a day.
drop_dead_runs() {
	listed=$(sh -c "$1") || return
	# With commas, an empty field stays a field.
	entries=$(printf '%s\n' "$listed" | tr '\t' ,)
	dropped=false runs=
	for entry in $entries; do
		read_entry "$entry"
		case $run in "" | *[!0-9a-f]*) continue ;; esac
		case " $runs " in *" $run "*) ;; *) runs="$runs $run" ;; esac
	done
	heartbeats=
	for file in "$marker"/alive.*; do
		[ ! -e "$file" ] || heartbeats="$heartbeats $file"
	done
	[ -z "$heartbeats" ] || rm -f $heartbeats
	previous=$silences silences=
	for this in $runs; do
		look_at_run "$this"
		silent=0
		for note in $previous; do
			case $note in *"=$this$signature") silent=$((${note%%=*} + 1)) ;; esac
		done
		case $heartbeats in *"alive.$this"*) silent=0 ;; esac
		silences="$silences $silent=$this$signature"
		if [ -n "$spared" ] && [ "$silent" -ge "$patience" ]; then
			# A new process of the run first sends a heartbeat, and then waits while this file exists.
			# So either its heartbeat is seen here, or it takes no database until the drop has ended.
			: >"$marker/dropping.$this"
			[ -e "$marker/alive.$this" ] || { sh -c "$2" reap "$this" "$spared" && dropped=true; }
			rm -f "$marker/dropping.$this"
		fi
	done
	"$dropped"
}

# read_entry ENTRY sets a variable for each field. A stamp is in microseconds.
read_entry() {
	IFS=, read -r name state run stamp _ connected <<-END
		$1
	END
}

# look_at_run RUN sets $signature, which changes with any of the run's entries, and $patience,
# in rounds. It sets $spared to the state that Reap should leave, or to nothing if all must stay.
look_at_run() {
	signature= patience=3 spared= unexpired=
	for entry in $entries; do
		read_entry "$entry"
		[ "$run" = "$1" ] || continue
		signature="$signature/$name,$state,$stamp"
		[ "$connected" != 1 ] || patience=60
		if [ "$state" != kept ] || [ $(($(date +%s) - stamp / 1000000)) -gt 86400 ]; then
			spared=none
		else
			unexpired=1
		fi
	done
	[ -z "$spared" ] || [ -z "$unexpired" ] || spared=kept
}
