# shellcheck shell=bash disable=SC2154 # zukhruf_scratch is set before this file
# These functions stand in for the programs that the entrypoint calls. The final
# server is started with exec, which ignores functions.

# zukhruf_help SERVER ARGUMENT... prints the server's settings. The official
# entrypoints ask for them once for each setting, up to 18 times, so the answer
# is kept for as long as the arguments and the option files in /etc stay the same.
zukhruf_help() {
	local answer
	if [[ " $* " == *' --defaults-'* ]] || ! answer=$({
		# MySQL's entrypoint gives a random name for an index that is never written.
		printf '%s\0' "${@/#--log-bin-index=*/}"
		grep -Rs '' /etc/my* /dev/null || true
	} | cksum); then
		command "$@"
		return
	fi
	answer=$zukhruf_scratch/help-${answer// /-}
	if [[ ! -e $answer ]]; then
		command "$@" >"$answer.part" || return
		mv "$answer.part" "$answer"
	fi
	cat "$answer" 2>/dev/null || true # like the server, do not fail if the reader stops early
}

# zukhruf_client CLIENT ARGUMENT... first waits up to a second for the server's
# socket. The entrypoint would sleep much longer between its attempts to connect.
zukhruf_client() {
	local argument tries=100
	for argument; do
		while [[ $argument == --socket=/* && ! -S ${argument#*=} ]] && ((tries-- > 0)); do sleep 0.01; done
	done
	command "$@"
}

# zukhruf_is_job ARGUMENT... succeeds if the entrypoint is starting its temporary
# server as a background job. This shell is then that job, and gets its signals.
zukhruf_is_job() {
	((BASHPID != $$)) && [[ " $* " == *' --skip-networking '* && " $* " != *' --daemonize '* ]]
}
