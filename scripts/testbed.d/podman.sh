# A rootless Podman service with the engine's images. Rootless is how most people
# run it, and its networks then leave this machine's firewall alone.

podman_home=$dir/podman
podman_host=unix://$podman_home/api.sock
podman_run=$podman_home/run

# The service runs as a user of its own, by which its processes are found.
as_podman_user=(setpriv --reuid "$name" --regid "$name" --clear-groups
	env -i --chdir "$podman_home" PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME="$podman_home" XDG_RUNTIME_DIR="$podman_run")

# Rootless networks need /dev/net/tun, which udev opens to all users. Machines without
# udev keep it for root, so the service gets a node of its own in its mount namespace.
with_tun='mount -t tmpfs -o mode=755 tmpfs /dev/net && mknod -m 666 /dev/net/tun c 10 200 &&
	mount --make-rshared / && exec "$@"'

podman_api() { engine_host=$podman_host engine "$@"; }

start_podman() {
	local pair missing=() tag
	for pair in /usr/bin/{podman:podman,slirp4netns:slirp4netns,newuidmap:uidmap,catatonit:catatonit} \
		/usr/lib/podman/{netavark:netavark,aardvark-dns:aardvark-dns}; do
		[[ -x ${pair%:*} ]] || missing+=("${pair#*:}")
	done
	install_packages "${missing[@]}"

	if ! running podman >/dev/null; then
		say "starting Podman in $podman_home"
		# The default id would be 999, as which many images run their server.
		id "$name" >/dev/null 2>&1 ||
			useradd --system -K SYS_UID_MIN=60600 -K SYS_UID_MAX=60999 --add-subids-for-system \
				--user-group --home-dir "$podman_home" --shell /usr/sbin/nologin "$name"
		clear_podman_runtime
		configure_podman
		spawn podman unshare --mount --propagation slave sh -c "$with_tun" - \
			"${as_podman_user[@]}" podman system service --time 0 "$podman_host"
	fi
	await podman podman_api version

	# The two give an image different ids, so its layers are compared.
	local layers=(image inspect --format '{{.RootFS.Layers}}')
	for tag in "${image_tags[@]}"; do
		[[ $(engine "${layers[@]}" "$tag") == "$(podman_api "${layers[@]}" "$tag" 2>/dev/null)" ]] ||
			engine save "$tag" | podman_api load --quiet >/dev/null
	done
}

configure_podman() {
	local config=$podman_home/.config/containers
	# To set up a network, Podman 4 hides /var/lib/cni from itself, or if there is none all of /var/lib.
	mkdir -p "$config" /var/lib/cni
	cat >"$config/containers.conf" <<CONFIG
[containers]
log_driver = "k8s-file"
[network]
network_backend = "netavark"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
CONFIG
	printf '[storage]\ndriver = "overlay"\n' >"$config/storage.conf"
	chown -R "$name:" "$podman_home/.config"
	install -d -o "$name" -g "$name" -m 700 "$podman_home" "$podman_run"
}

# podman_processes lists those of the service's user, and of the ids that its containers map to.
# It leaves out a rootful engine's containers, which may use any id. Those share our user
# namespace and not our process namespace.
podman_processes() {
	local first count userns pidns
	IFS=: read -r _ first count < <(grep "^$name:" /etc/subuid) || true
	read -r userns pidns < <(ps -o userns=,pidns= -p $$)
	ps -eo pid=,uid=,state=,userns=,pidns= |
		awk -v user="$(id -u "$name")" -v first="${first:-0}" -v count="${count:-0}" -v userns="$userns" -v pidns="$pidns" \
			'$3 != "Z" && ($2 == user || $2 >= first && $2 < first + count) && ($4 != userns || $5 == pidns) { print $1 }'
}

clear_podman_runtime() {
	local pids
	while pids=$(podman_processes) && [[ -n $pids ]]; do
		# shellcheck disable=SC2086
		kill -KILL $pids 2>/dev/null || true
		sleep 0.1
	done
	rm -rf "$podman_run" "$podman_home/api.sock"
}

stop_podman() {
	id "$name" >/dev/null 2>&1 || return 0
	stop podman
	clear_podman_runtime
	userdel --force "$name"
}
