# shellcheck shell=bash disable=SC2154 # zukhruf_scratch and zukhruf_certificate are set before this file

mariadb() { zukhruf_client mariadb "$@"; }

mariadbd() {
	local configured='--(loose[-_])?(ssl|tls)[-_][a-z_-]+=[^ ]' pem=$zukhruf_scratch/temporary.pem
	if [[ " $* " == *' --verbose --help '* ]]; then
		zukhruf_help mariadbd "$@"
	elif zukhruf_is_job "$@"; then
		# A server with no certificate generates an RSA key, which is most of its start.
		# TLS cannot be turned off, because the client insists on it once root has a password.
		# Any setting of TLS, such as a list of ciphers, might not suit our certificate.
		if [[ ! "$* $(command mariadbd --print-defaults 2>&1)" =~ $configured && " $* " != *' --defaults-'* ]]; then
			printf '%s' "$zukhruf_certificate" >"$pem"
			set -- "$@" "--ssl-cert=$pem" "--ssl-key=$pem"
		fi
		exec mariadbd "$@"
	else
		command mariadbd "$@"
	fi
}
