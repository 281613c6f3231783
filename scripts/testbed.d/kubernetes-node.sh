# A node of the cluster: a containerd and a kubelet, in namespaces of their own. $net is the cluster's 10.N.

# The kubelet insists on these settings, which hold for the whole machine. It is shown plain files instead.
kubelet_sysctls=(vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000)

# The kubelet, containerd and the network plugins write to fixed paths in /run, /var/lib and /var/log, so a node
# gets empty ones. The testbed's folder may be under one of those, and is mounted again.
private_folders='cd "$0" && for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder || exit; done &&
	mkdir -p "$0" && mount --no-canonicalize --bind . "$0" && mount --make-rshared /'

start_node() {
	local node=node-$1 home=$cluster/node-$1 setting
	mkdir -p "$home"/{cni,sysctl}
	spawn_namespaces "$node" --uts
	inside "$node" hostname "$node"
	inside "$node" sh -c "$private_folders" "$dir"
	for setting in "${kubelet_sysctls[@]}"; do
		echo "${setting#*=}" >"$home/sysctl/${setting//[\/=]/.}"
		inside "$node" mount --bind "$home/sysctl/${setting//[\/=]/.}" "/proc/sys/${setting%=*}"
	done
	# To forward a port, containerd dials "localhost" by the node's hosts file. This machine's may lack IPv6.
	printf '127.0.0.1 localhost\n::1 localhost\n' >"$home/hosts"
	inside "$node" mount --bind "$home/hosts" /etc/hosts
	connect_node "$1"
	configure_containerd >"$home/containerd.toml"
	configure_kubelet >"$home/kubelet.yaml"
	spawn_inside "$node" "containerd-$1" containerd --config "$home/containerd.toml"
	await "containerd-$1" test -S "$home/containerd.sock"
	spawn_inside "$node" "kubelet-$1" kubelet --config "$home/kubelet.yaml" --kubeconfig "$cluster/admin.kubeconfig" \
		--root-dir "$home/kubelet" --cert-dir "$home/pki" --node-ip "$net.0.1$1"
}

# connect_node I joins the node to the control plane's bridge, and routes each node's pods through that node.
connect_node() {
	local other
	ip link add eth0 netns "$(first_process "node-$1")" type veth peer name "node-$1" netns "$(first_process control-plane)"
	inside control-plane ip -batch - <<-COMMANDS
		link set node-$1 master nodes up
		route add $net.$1.0/24 via $net.0.1$1
	COMMANDS
	inside "node-$1" ip -batch - <<-COMMANDS
		link set eth0 up
		address add $net.0.1$1/24 dev eth0
		route add $net.96.0/24 via $net.0.1
	COMMANDS
	for other in "${cluster_nodes[@]}"; do
		[[ $other == "$1" ]] || inside "node-$1" ip route add "$net.$other.0/24" via "$net.0.1$other"
	done
	cat >"$home/cni/pods.conflist" <<JSON
{
	"cniVersion": "1.0.0",
	"name": "pods",
	"plugins": [{
		"type": "bridge",
		"isDefaultGateway": true,
		"ipam": {"type": "host-local", "subnet": "$net.$1.0/24"}
	}]
}
JSON
}

configure_containerd() {
	cat <<TOML
version = 2
root = "$home/containerd"
state = "$home/state"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "$home/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$sandbox_image"
restrict_oom_score_adj = true
disable_apparmor = true
containerd.discard_unpacked_layers = true
cni.bin_dir = "$cluster_programs/debian/usr/lib/cni"
cni.conf_dir = "$home/cni"
registry.config_path = "$registry/hosts"
TOML
}

# The long periods keep an idle node cheap. The node shares this machine's disk, so it must not react when that fills.
configure_kubelet() {
	cat <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$home/containerd.sock
authentication: {x509: {clientCAFile: $cluster/cert.pem}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$net.0.1]
clusterDomain: cluster.local
resolvConf: ""
podLogsDir: $home/logs
volumePluginDir: $home/volume-plugins
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
protectKernelDefaults: true
oomScoreAdj: 0
serializeImagePulls: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
nodeLeaseDurationSeconds: 600
nodeStatusUpdateFrequency: 1m
YAML
}

# Each container has a cgroup in k8s.io, which any other containerd on this machine shares. So only those
# that this node's containerd recorded are removed, and k8s.io itself only if that leaves it empty.
stop_node() {
	local task
	stop_namespaces "node-$1"
	for task in "$cluster/node-$1"/state/io.containerd.runtime.v2.task/k8s.io/*; do
		remove_cgroup "k8s.io/${task##*/}"
	done
	rmdir /sys/fs/cgroup/k8s.io /sys/fs/cgroup/*/k8s.io 2>/dev/null || true
}
