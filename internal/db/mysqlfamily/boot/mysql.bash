# shellcheck shell=bash disable=SC2154 # zukhruf_scratch and zukhruf_data are set before this file
# MySQL takes up to a second to stop, because it waits for a thread that sleeps.
# So the temporary server writes each commit to the redo log, and is killed when
# the entrypoint stops it. The final server recovers those commits. A binary log
# would show the kill, so a server that has one is stopped as usual.

mysql() { zukhruf_client mysql "$@"; }

mysqld() {
	local temporary=() server
	if [[ " $* " == *' --skip-networking '* ]]; then
		# A third of the start goes into setting up memory that this server never uses.
		temporary=(--performance-schema=OFF --innodb-buffer-pool-size=32M)
		if [[ " $* " == *' --skip-log-bin '* ]]; then
			temporary+=(--innodb-flush-log-at-trx-commit=1 "--pid-file=$zukhruf_scratch/pid")
		fi
	fi
	if [[ " $* " == *' --verbose --help '* ]]; then
		zukhruf_help mysqld "$@"
	elif zukhruf_is_job "$@"; then
		(exec mysqld "$@" "${temporary[@]}") &
		server=$!
		trap 'zukhruf_kill || { kill $server; wait $server; }; exit $?' TERM
		wait $server
	else
		command mysqld "$@" "${temporary[@]}"
	fi
}

mysqladmin() {
	if [[ " $* " != *' shutdown '* ]] || ! zukhruf_kill; then command mysqladmin "$@"; fi
}

# zukhruf_kill kills the temporary server, and waits until it is gone. It fails
# if the server is not killable, or has tables that the redo log does not cover.
zukhruf_kill() {
	local pid
	[[ -e $zukhruf_scratch/pid ]] || return 1
	pid=$(<"$zukhruf_scratch/pid")
	[[ -z $(find "$zukhruf_data" \( -name '*.MYI' -o -name '*.ARZ' -o -name '*.CSM' \) \
		! -name general_log.CSM ! -name slow_log.CSM -print 2>&1) ]] || return 1
	kill -KILL "$pid"
	{ while kill -0 "$pid"; do sleep 0.002; done; } 2>/dev/null
	rm "$zukhruf_scratch/pid"
}
