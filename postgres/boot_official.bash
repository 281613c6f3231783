# shellcheck shell=bash disable=SC2154 # zukhruf_scratch is set before this file
# The official entrypoint only asks its temporary server whether the database
# postgres exists. So that server's start is put off until psql or pg_ctl has other
# work for it. This file follows boot.bash, and replaces its pg_ctl.

zukhruf_put_off=() # the arguments of the entrypoint's pg_ctl start

zukhruf_is_put_off() { ((${#zukhruf_put_off[@]})) && [[ ! -e $PGDATA/postmaster.pid ]]; }

# The server must not hold the caller's input or output, which may be pipes.
zukhruf_start_late() { ! zukhruf_is_put_off || zukhruf_pg_ctl "${zukhruf_put_off[@]}" </dev/null >&2; }

pg_ctl() {
	if [[ " $* " == *' start '* && ! -e $zukhruf_scratch/asked ]]; then
		zukhruf_put_off=("$@")
	elif [[ " $* " == *' stop '* ]] && zukhruf_is_put_off; then
		zukhruf_put_off=()
	else
		zukhruf_start_late && zukhruf_put_off=() && zukhruf_pg_ctl "$@"
	fi
}

psql() {
	if [[ " $* " == *' --set '*'=postgres '* && ! -e $zukhruf_scratch/asked ]]; then
		: >"$zukhruf_scratch/asked"
		echo 1
	else
		zukhruf_start_late && command psql "$@"
	fi
}
