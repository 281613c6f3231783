# A slot is a port on which one server process after another listens. Its files are:
#   PORT.owner     the lease's name, or "released" until the next process has been
#                  started. It is missing while the process waits for a test.
#   PORT.pid       the process's id, and its parent's. It is empty once the process has exited.
#   PORT.password  the process's password
#   PORT.log       the process's output
#   PORT.wake      a pipe that tells run_slot of a release
#   PORT-N         the working directory of the slot's Nth process
# PORT is the port in a container. A local server listens on another, in ZUKHRUF_PORT_<PORT>.
slots=$ZUKHRUF_ROOT/zukhruf-slots

# run_slots PORTS COMMAND... is the container's main command. It needs a write_config function.
run_slots() {
	ports=$1
	shift
	for port in $ports; do run_slot "$@" & done
	wait
}

# run_slot COMMAND... starts a process on $port, and another after each release.
run_slot() {
	slot=$slots/$port count=0
	eval "port=\${ZUKHRUF_PORT_$port:-$port}"
	read -r self _ 2>/dev/null </proc/self/stat || self=$(exec sh -c 'echo $PPID') # in a subshell, $$ is the parent's id
	echo released >"$slot.owner" && mkfifo "$slot.wake" && exec 3<>"$slot.wake" || exit
	while :; do
		previous=$slot-$count count=$((count + 1))
		new_password && mkdir -m 777 "$slot-$count" && cd "$slot-$count" && write_config || exit
		"$@" </dev/null >"$slot.log" 2>&1 3>&- &
		echo $! "$self" >"$slot.pid"
		echo "$password" >"$slot.password"
		rm -rf "$previous" "$slot.owner"
		wait $! 2>/dev/null
		echo "the server exited with code $?" >>"$slot.log"
		: >"$slot.pid"
		until read -r _ <&3 && read -r owner killed <"$slot.owner" && [ "$owner" = released ]; do :; done
		# A child of the entrypoint may still hold the port. The wait is bounded, because
		# a process that nobody reaps seems to live on.
		tries=300
		for pid in $killed; do
			while kill -0 "$pid" 2>/dev/null && [ $((tries -= 1)) -gt 0 ]; do sleep 0.01; done
		done
	done
}

# new_password sets $password. On Linux that needs no further process.
new_password() {
	read -r password 2>/dev/null </proc/sys/kernel/random/uuid || password=$(od -An -N16 -tx1 /dev/urandom | tr -dc 0-9a-f)
	[ -n "$password" ]
}

# claim_slot NAME PORT... takes the first free slot, and prints its port and password.
# If none is free it prints "soon" if one is about to be, or else "full".
claim_slot() {
	name=$1 answer=full
	shift
	set -C # so that only one shell can create an owner file
	for port; do
		slot=$slots/$port owner=
		if [ -e "$slot.password" ]; then
			echo "$name" 2>/dev/null >"$slot.owner"
			read -r owner _ 2>/dev/null <"$slot.owner"
		fi
		case $owner in
		"$name") read -r password <"$slot.password" && echo "$port $password" && return ;;
		released | "") answer=soon ;;
		esac
	done
	echo $answer
}

# find_slot NAME sets $slot to a slot that the lease owns, and fails if there is none.
find_slot() {
	for file in "$slots"/*.owner; do
		slot=${file%.owner}
		read -r owner _ 2>/dev/null <"$file" && [ "$owner" = "$1" ] && return
	done
	return 1
}

# release_slot NAME kills the lease's process, and has the next one started.
release_slot() {
	while find_slot "$1"; do
		killed=
		read -r pid parent <"$slot.pid" && has_parent "$pid" "$parent" && kill_tree "$pid"
		echo "released $killed" >"$slot.owner" && echo 1<>"$slot.wake" || return
	done
}

# has_parent PID PARENT proves that a stored id still names the slot's process. If run_slot
# has been killed, the id may since have gone to another of the user's processes.
has_parent() {
	if read -r stat 2>/dev/null <"/proc/$1/stat"; then
		set -- "$2" ${stat##*) }
		[ "$1" = "$3" ]
	else
		set -- "$2" $(ps -o ppid= -p "$1" 2>/dev/null)
		[ "$1" = "$2" ]
	fi
}

# kill_tree PID kills a process and, on Linux, its descendants. It adds them to $killed.
kill_tree() {
	children=
	read -r children 2>/dev/null <"/proc/$1/task/$1/children"
	kill -KILL "$1" 2>/dev/null
	killed="$killed $1"
	for child in $children; do kill_tree "$child"; done
}

print_output() { tail -n 50 "$slot.log"; }

# print_if_exited PORT prints the output of the slot's process if that has exited.
print_if_exited() {
	slot=$slots/$1
	[ -s "$slot.pid" ] || print_output
}

# enter_slot NAME exports the port and the password of the lease's process.
enter_slot() {
	find_slot "$1" && read -r ZUKHRUF_PASSWORD <"$slot.password" || return
	port=${slot##*/}
	eval "ZUKHRUF_PORT=\${ZUKHRUF_PORT_$port:-$port}"
	export ZUKHRUF_NAME="$1" ZUKHRUF_PORT ZUKHRUF_PASSWORD
}
