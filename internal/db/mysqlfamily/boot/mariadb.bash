# shellcheck shell=bash disable=SC2154 # zukhruf_scratch and zukhruf_certificate are set before this file

mariadb() { zukhruf_client mariadb "$@"; }

mariadbd() {
	local configured='ssl[-_](cert|key|ca)=[^ ]' pem=$zukhruf_scratch/temporary.pem
	if [[ " $* " == *' --verbose --help '* ]]; then
		zukhruf_help mariadbd "$@"
	elif zukhruf_is_job "$@"; then
		# A server with no certificate generates an RSA key, which is most of its start.
		# TLS cannot be turned off, because the client insists on it once root has a password.
		if [[ ! "$* $(command mariadbd --print-defaults 2>&1)" =~ $configured && " $* " != *' --defaults-'* ]]; then
			printf '%s' "$zukhruf_certificate" >"$pem"
			set -- "$@" "--ssl-cert=$pem" "--ssl-key=$pem"
		fi
		exec mariadbd "$@"
	else
		command mariadbd "$@"
	fi
}
