# These functions also run on the user's own machine, for a local server.
# The script that includes them must set $marker and $short_id first.

# in_our_container succeeds only with proof that process 1 belongs to a shared server's
# container, and that this shell does too. The proof is the mount $marker, which only such
# containers have. A server from an earlier release lacks it, and is known by its host name.
in_our_container() {
	# The two differ if the container shares its host's processes.
	mounts=$(cat /proc/1/mountinfo) && [ -n "$mounts" ] && [ "$mounts" = "$(cat /proc/self/mountinfo)" ] || return
	case $mounts in *" ${marker:?} "*) return 0 ;; esac
	[ -n "$short_id" ] && [ "$(cat /proc/sys/kernel/hostname)" = "$short_id" ]
}

# stop_server ends the container's first process, which removes the container.
# Some images' first process ignores TERM, but exits when its children die.
# A local server, which has a ZUKHRUF_ROOT, asks its runner instead.
# Anywhere else, it does nothing and fails.
stop_server() {
	if [ -n "$ZUKHRUF_ROOT" ]; then
		mkdir "$ZUKHRUF_ROOT/.zukhruf-stop"
		return
	fi
	in_our_container || return
	kill -TERM 1
	sleep 10
	kill -KILL -1
}

# has_client succeeds if a TCP connection from outside the container is open.
# Those over loopback are the server's own, or a health check's.
# For a local server, it succeeds if any connection to its port is open.
has_client() {
	if [ -n "$ZUKHRUF_ROOT" ]; then
		{ cat /proc/net/tcp || netstat -an; } 2>/dev/null |
			grep -Eq "0100007F:$(printf %04X "$ZUKHRUF_PORT") [0-9A-F:]+ 01 |127\.0\.0\.1[.:]$ZUKHRUF_PORT .*ESTABLISHED"
		return
	fi
	cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | {
		while read -r _ _ peer state _; do
			case $state/$peer in
			01/*0100007F:* | 01/*0000000001000000:*) ;;
			01/*) exit 0 ;;
			esac
		done
		exit 1
	}
}

# stop_when_idle LIST SECONDS ROUNDS stops the server once it has been idle in
# that many rounds in a row, of that many seconds each. LIST is the script that
# lists its databases: any test changes that list.
stop_when_idle() {
	idle=0 before=
	while [ "$idle" -lt "$3" ]; do
		sleep "$2"
		if has_client; then
			idle=0
			continue
		fi
		now=$(sh -c "$1" 2>/dev/null; echo .)
		idle=$((idle + 1))
		case $now in
		*"	kept	"* | *"	1
"*) idle=0 ;; # a database is kept, or its process is alive
		esac
		# A client may have come while the list was read.
		if [ "$now" != "${before:-$now}" ] || has_client; then idle=0; fi
		before=$now
	done
	stop_server
}
