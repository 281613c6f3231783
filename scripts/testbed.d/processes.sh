# Daemons that outlive the script, and steps that run beside each other within it.

# spawn NAME COMMAND... starts a daemon that holds neither the caller's pipes nor the folder's lock.
spawn() {
	local daemon=$1
	shift
	setsid "$@" </dev/null >"$dir/log/$daemon.log" 2>&1 {lock}<&- &
	echo "$! $(birth $!)" >"$dir/$daemon.process"
	disown
}

# birth PID prints what tells a live process from any other that had or will have its id.
birth() {
	local stat
	{ stat=$(<"/proc/$1/stat"); } 2>/dev/null || return 1
	read -ra stat <<<"${stat##*) }"
	[[ ${stat[0]} != Z ]] && echo "$(</proc/sys/kernel/random/boot_id)/${stat[19]}"
}

# running NAME prints the daemon's process id, or fails if it has gone.
running() {
	local pid born
	[[ -e $dir/$1.process ]] && read -r pid born <"$dir/$1.process" &&
		[[ $(birth "$pid" || echo gone) == "$born" ]] && echo "$pid"
}

# await NAME COMMAND... polls until the command succeeds, and fails with the daemon's log if it never will.
await() {
	local daemon=$1 deadline=$((SECONDS + 90))
	shift
	until "$@" >/dev/null 2>&1; do
		if ! running "$daemon" >/dev/null || ((SECONDS > deadline)); then
			tail -n 20 "$dir/log/$daemon.log" >&2
			die "$daemon did not start"
		fi
		sleep 0.1
	done
}

# stop NAME ends a daemon, by force after 20 s.
stop() {
	local pid deadline=$((SECONDS + 20))
	pid=$(running "$1") || return 0
	kill "$pid"
	while running "$1" >/dev/null; do
		((SECONDS < deadline)) || kill -KILL "$pid"
		sleep 0.1
	done
}

# kill_programs_under PROGRAM FOLDER kills each process of a program that was given a path in one of our folders.
kill_programs_under() {
	local pid
	for pid in $(pgrep -x "$1"); do
		if grep -qzF "$2/" "/proc/$pid/cmdline" 2>/dev/null; then
			kill -KILL "$pid" 2>/dev/null || true
		fi
	done
}

# remove_cgroup NAME kills what is left in one of our cgroups, and removes it from every hierarchy.
remove_cgroup() {
	local root pid deadline=$((SECONDS + 10))
	for root in "/sys/fs/cgroup/$1" /sys/fs/cgroup/*/"$1"; do
		while [[ -d $root ]] && ! find "$root" -depth -type d -delete 2>/dev/null; do
			((SECONDS < deadline)) || die "cannot empty $root"
			while read -r pid; do
				kill -KILL "$pid" 2>/dev/null || true
			done < <(find "$root" -name cgroup.procs -exec cat {} +)
			# On cgroup v1, a paused container dies only once it is thawed.
			find "/sys/fs/cgroup/freezer/$1" -mindepth 2 -name freezer.state \
				-exec sh -c 'echo THAWED >"$0"' {} \; 2>/dev/null || true
			sleep 0.1
		done
	done
}

# choose_port NAME prints a free loopback port: the daemon's last one if possible, so that earlier exports still hold.
# It is below the range from which the kernel and the engine pick theirs.
choose_port() {
	local port=
	[[ ! -e $dir/$1.port ]] || port=$(<"$dir/$1.port")
	while [[ -z $port || -n $(ss -Hltn "sport = :$port") ]]; do
		port=$((20000 + RANDOM % 10000))
	done
	tee "$dir/$1.port" <<<"$port"
}

declare -A steps

# begin STEP COMMAND... runs a command in the background, with its output in a log.
begin() {
	local step=$1
	shift
	"$@" </dev/null >"$dir/log/$step.log" 2>&1 &
	steps[$step]=$!
}

# finish STEP... waits for steps, and fails with the log of the first that failed.
finish() {
	local step
	for step; do
		if ! wait "${steps[$step]}"; then
			tail -n 30 "$dir/log/$step.log" >&2
			die "$step failed; see $dir/log/$step.log"
		fi
	done
}
