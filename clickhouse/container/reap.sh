case $1$2 in *[!0-9a-z]*) echo "not a run and a state: $*" >&2 && exit 2 ;; esac
while creating=$(sql "SELECT query_id FROM system.processes WHERE query_id LIKE '$1/%'") && [ -n "$creating" ]; do
	sleep 0.1
done
drops=$(sql "SELECT concat(
		if(name = '', '', concat('DROP DATABASE IF EXISTS ', name, '; ')),
		'ALTER TABLE $ledger.entries DROP PARTITION \'', id, '\';')
	FROM $entries WHERE run = '$1' AND state != '$2' FORMAT TabSeparatedRaw")
[ -z "$drops" ] || sql "$drops"
