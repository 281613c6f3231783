# shellcheck shell=bash disable=SC2154 # zukhruf_scratch is set before this file
# These functions replace those of mysql.bash for an entrypoint that is known to
# read no result from its temporary server. That server is then never started.
# The statements that the entrypoint sends it are collected in a file. When the
# entrypoint stops it, the data folder is initialised with that file.

zukhruf_statements=$zukhruf_scratch/statements.sql

mysqld() {
	if [[ " $* " == *' --verbose --help '* ]]; then
		zukhruf_help mysqld "$@"
	elif [[ " $* " == *' --initialize-insecure '* ]]; then
		zukhruf_initialize=(command mysqld "$@" "--init-file=$zukhruf_statements")
	elif zukhruf_is_job "$@"; then
		trap 'zukhruf_finish; exit $?' TERM
		zukhruf_begin
		while :; do sleep 0.005; done
	else
		zukhruf_begin
	fi
}

mysql() {
	local argument database=mysql
	until [[ -s $zukhruf_statements ]]; do sleep 0.002; done
	for argument; do
		case $argument in
		--execute) return ;; # it only checks that the server is up
		--database=*) database=${argument#*=} ;;
		esac
	done
	{
		printf 'USE `%s`;\n' "$database"
		sed 's/; /;\n/g' # MySQL 8.4 misreads a line that has two statements
	} >>"$zukhruf_statements"
}

mysqladmin() { zukhruf_finish; }

# The initialisation's session has no grant tables loaded, and has a collation of
# its own, which a new database would inherit.
zukhruf_begin() {
	(umask 077 && printf '%s;\n' 'FLUSH PRIVILEGES' 'SET collation_server = @@GLOBAL.collation_server' >"$zukhruf_statements")
}

zukhruf_finish() {
	"${zukhruf_initialize[@]}" && rm "$zukhruf_statements" && return
	echo "zukhruf: mysqld --initialize failed. To boot with the temporary server, set BASH_ENV=/dev/null in Options.Env." >&2
	return 1
}
