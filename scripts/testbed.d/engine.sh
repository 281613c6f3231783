# The private Docker engine, on a Unix socket and on loopback TCP with mutual TLS.

# engine runs the Docker CLI against the testbed, whatever the caller has selected or configured.
engine() {
	local buildkit=1
	[[ $engine_version != 20.10 ]] || buildkit=0
	env -i PATH="$PATH" DOCKER_CONFIG="$dir/cli" DOCKER_BUILDKIT=$buildkit docker --host "$engine_host" "$@"
}

# Nothing listens on this port, so a missing image fails at once and no request reaches a public registry.
# The engine uses no proxy for a registry on loopback.
closed_proxy=http://127.0.0.1:1

# The engine would keep its images in the machine's own containerd if it saw that daemon's socket.
without_containerd='mkdir -p /run/containerd && mount -t tmpfs -o mode=711 tmpfs /run/containerd && exec "$@"'

start_engine() {
	if ! running dockerd >/dev/null; then
		say "starting the engine in $dir"
		clear_engine_runtime
		make_certificates
		make_bridge
		configure_engine >"$dir/daemon.json"
		# In a mount namespace of its own, a killed engine leaves no mounts behind.
		spawn dockerd unshare --mount --propagation slave sh -c "$without_containerd" - \
			env -i PATH="$engine_path" HTTP_PROXY=$closed_proxy HTTPS_PROXY=$closed_proxy \
			dockerd --config-file "$dir/daemon.json"
	fi
	await dockerd engine version
}

# The firewall and forwarding stay as they are: published ports go through the engine's proxy.
# Setting default-address-pools would make dockerd delete docker0, which may be another engine's.
configure_engine() {
	local features=
	# The containerd image store is the default from Engine 29 on.
	[[ $engine_version == 20.10 ]] || features='"containerd-snapshotter": true'
	cat <<JSON
{
	"hosts": ["$engine_host", "tcp://127.0.0.1:$(choose_port dockerd)"],
	"group": "root",
	"tlsverify": true,
	"tlscacert": "$dir/tls/client/ca.pem",
	"tlscert": "$dir/tls/server/cert.pem",
	"tlskey": "$dir/tls/server/key.pem",
	"data-root": "$dir/data",
	"exec-root": "$dir/run",
	"pidfile": "$dir/run/dockerd.pid",
	"features": {$features},
	"exec-opts": ["native.cgroupdriver=cgroupfs"],
	"cgroup-parent": "/$name",
	"bridge": "$name",
	"iptables": false,
	"ip-forward": false,
	"ip-masq": false
}
JSON
}

# clear_engine_runtime leaves what a reboot would: the engine's data, and nothing running.
clear_engine_runtime() {
	remove_cgroup "$name"
	kill_programs_under containerd-shim "$dir/run"
	kill_programs_under containerd "$dir/run"
	rm -rf "$dir/run" "$dir/docker.sock"
	mkdir "$dir/run"
}

# free_subnet prints the N of the first 10.N.0.0/16 that nothing routes.
free_subnet() {
	local n
	for n in {200..250}; do
		if [[ -z $(ip route show root "10.$n.0.0/16" && ip route show match "10.$n.0.0/16" | sed /^default/d) ]]; then
			echo "$n"
			return
		fi
	done
	die "no free subnet between 10.200.0.0/16 and 10.250.0.0/16"
}

# make_bridge makes the default network's bridge.
make_bridge() {
	local n
	[[ ! -e /sys/class/net/$name ]] || return 0
	n=$(free_subnet)
	ip link add "$name" type bridge
	# Without an address of its own, a bridge borrows a port's, and changes it as containers go.
	ip link set "$name" address "02:42:0a:$(printf %x "$n"):00:01" up
	ip address add "10.$n.0.1/16" dev "$name"
}

# make_certificates writes tls/client in the layout of DOCKER_CERT_PATH, and tls/server.
make_certificates() (
	[[ ! -e $dir/tls/client/ca.pem ]] || return 0
	umask 077
	mkdir -p "$dir"/tls/{client,server}
	cd "$dir/tls" || exit
	request() {
		openssl req -x509 -days 3650 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 "$@" 2>>"$dir/log/tls.log" ||
			die "openssl failed; see $dir/log/tls.log"
	}
	request -subj "/CN=Zukhruf testbed" -keyout ca.key -out ca.pem
	for side in server client; do
		request -subj "/CN=$side" -CA ca.pem -CAkey ca.key -keyout $side/key.pem -out $side/cert.pem \
			-addext basicConstraints=CA:FALSE -addext "extendedKeyUsage=${side}Auth" \
			-addext subjectAltName=IP:127.0.0.1,DNS:localhost
	done
	rm ca.key
	mv ca.pem client/
)

# discard_other_engine empties a folder that was made for another version of the engine, since
# the versions do not share an image store. A folder with no record of its version has 20.10.
discard_other_engine() {
	local previous
	previous=$(folder_engine_version)
	if [[ -d $dir/data && $previous != "$engine_version" ]]; then
		say "replacing Engine $previous in $dir"
		stop_sshd
		stop_engine
		rm -rf --one-file-system "$dir"/{data,images} "$unpacked"
	fi
	echo "$engine_version" >"$dir/engine.version"
}

folder_engine_version() { cat "$dir/engine.version" 2>/dev/null || echo 20.10; }

stop_engine() {
	local engine_version
	engine_version=$(folder_engine_version)
	# Only the engine knows which bridges are its networks', so a dead one is started to remove them.
	if [[ -e $dir/data/network ]]; then
		start_engine
		engine ps --all --quiet | while read -r container; do
			engine rm --force "$container" >/dev/null 2>&1 || true
		done
		engine network prune --force >/dev/null
	fi
	stop dockerd
	clear_engine_runtime
	[[ ! -e /sys/class/net/$name ]] || ip link delete "$name"
}
