# shellcheck shell=bash
# The entrypoint starts and stops a temporary server with pg_ctl, which looks at
# the server's pid file only every 100 ms. These functions look more often.

zukhruf_is_ready() {
	local lines
	{ mapfile -t lines <"$PGDATA/postmaster.pid"; } 2>/dev/null && [[ ${lines[7]-} == ready* ]]
}

zukhruf_is_stopped() { ! kill -0 "$server" 2>/dev/null; }

pg_ctl() { zukhruf_pg_ctl "$@"; }

# zukhruf_pg_ctl runs the real pg_ctl, and returns as soon as the server is in the
# state that it is waiting for. If it exits first, its status is returned.
zukhruf_pg_ctl() {
	local reached='' server=''
	{ read -r server <"$PGDATA/postmaster.pid"; } 2>/dev/null || true
	case " $* " in
	*' start '*) reached=zukhruf_is_ready ;;
	*' stop '*) reached=zukhruf_is_stopped ;;
	esac
	if [[ -z $reached ]] || $reached; then
		command pg_ctl "$@"
		return
	fi
	(exec pg_ctl "$@") &
	local waiter=$!
	while kill -0 $waiter 2>/dev/null; do
		if $reached; then
			kill $waiter 2>/dev/null || true
			wait $waiter 2>/dev/null || true
			return 0
		fi
		sleep 0.002
	done
	wait $waiter
}
