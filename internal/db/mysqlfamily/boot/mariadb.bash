# shellcheck shell=bash

mariadb() { zukhruf_client mariadb "$@"; }

mariadbd() {
	if [[ " $* " == *' --verbose --help '* ]]; then
		zukhruf_help mariadbd "$@"
	elif zukhruf_is_job "$@"; then
		exec mariadbd "$@"
	else
		command mariadbd "$@"
	fi
}
