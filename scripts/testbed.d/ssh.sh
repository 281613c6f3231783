# A real sshd on loopback, with its default limits, whose logins reach the private engine.

ssh_alias=zukhruf-testbed

start_sshd() {
	if ! running sshd >/dev/null; then
		configure_ssh "$(choose_port sshd)"
		mkdir -p /run/sshd
		spawn sshd "$(command -v sshd)" -D -e -f "$dir/ssh/sshd_config"
	fi
	await sshd "$dir/bin/ssh" "$ssh_alias" true
}

configure_ssh() {
	local port=$1 ssh=$dir/ssh key client
	mkdir -p "$ssh/home"
	for key in host user; do
		[[ -e $ssh/$key.pub ]] || ssh-keygen -q -t ed25519 -N '' -C '' -f "$ssh/$key"
	done
	echo "$ssh_alias $(<"$ssh/host.pub")" >"$ssh/known_hosts"

	# With a HOME of its own, a login reads neither root's shell files nor root's Docker contexts.
	cat >"$ssh/sshd_config" <<CONFIG
ListenAddress 127.0.0.1:$port
HostKey $ssh/host
PidFile none
AuthorizedKeysFile $ssh/user.pub
AuthenticationMethods publickey
AllowUsers root
StrictModes no
PermitUserRC no
SetEnv HOME=$ssh/home DOCKER_HOST=$engine_host PATH=$(dirname "$(command -v docker)"):/usr/bin:/bin
Subsystem sftp internal-sftp
CONFIG

	# -F replaces the usual files, so every other host gets them back.
	cat >"$ssh/config" <<CONFIG
Host $ssh_alias
	HostName 127.0.0.1
	Port $port
	User root
	IdentityFile $ssh/user
	IdentitiesOnly yes
	IdentityAgent none
	HostKeyAlias $ssh_alias
	UserKnownHostsFile $ssh/known_hosts
	StrictHostKeyChecking yes
	BatchMode yes
Host * !$ssh_alias
	Include ~/.ssh/config /etc/ssh/ssh_config
CONFIG

	client=$(PATH=/usr/bin:/bin command -v ssh)
	printf '#!/bin/sh\nexec %s -F %s "$@"\n' "$client" "$ssh/config" >"$dir/bin/ssh"
	chmod +x "$dir/bin/ssh"
}

# Each login is a child of the listener, and would outlive it.
stop_sshd() {
	local listener login
	listener=$(running sshd) || return 0
	for login in $(pgrep -P "$listener"); do
		kill "$login" 2>/dev/null || true
	done
	stop sshd
}
