# What the stand-ins' entrypoints share. They keep the official images' documented
# contracts, temporary server included, so that a fixture cannot tell them apart.
set -eo pipefail
shopt -s nullglob

fail() {
	echo "Error: $*" >&2
	exit 1
}

# read_secret_files VARIABLE... fills each variable from the file that VARIABLE_FILE names.
read_secret_files() {
	local variable file
	for variable; do
		file=${variable}_FILE
		[[ -n ${!file} ]] || continue
		[[ -z ${!variable} ]] || fail "both $variable and $file are set (but are exclusive)"
		export "$variable=$(<"${!file}")"
		unset "$file"
	done
}

# asks_for_help ARGUMENT... succeeds if the server would only print something and exit.
asks_for_help() {
	local argument
	for argument; do
		case $argument in
		'-?' | --help | -V | --version | --describe-config | --print-defaults) return 0 ;;
		esac
	done
	return 1
}

# own USER FOLDER... makes the folders, and as root gives all that is in them to the user.
own() {
	local user=$1
	shift
	mkdir -p "$@"
	((EUID != 0)) || find "$@" ! -user "$user" -exec chown -h "$user" {} +
}

# run_init_folder runs the init folder's files in name order. The entrypoint defines run_sql, which reads stdin.
run_init_folder() {
	local file
	for file in /docker-entrypoint-initdb.d/*; do
		echo "$0: running $file"
		# shellcheck disable=SC1090
		case $file in
		*.sh) if [[ -x $file ]]; then "$file"; else . "$file"; fi ;;
		*.sql) run_sql <"$file" ;;
		*.sql.gz) gzip -dc "$file" | run_sql ;;
		*.sql.*) fail "the stand-in image cannot unpack $file" ;;
		*) echo "$0: ignoring $file" ;;
		esac
	done
}

# await_temporary_server PID COMMAND... polls until the command succeeds, and fails if the server exits.
await_temporary_server() {
	local pid=$1
	shift
	until "$@" >/dev/null 2>&1; do
		kill -0 "$pid" 2>/dev/null || fail "unable to start the temporary server"
		sleep 0.1
	done
}
