# A Kubernetes cluster with the engine's images. Its control plane and each of its nodes run in
# namespaces of their own, with no route beyond the cluster. All addresses are in one 10.N.0.0/16:
#
#   10.N.0.1      the control plane: API server, DNS and registry
#   10.N.0.1I     node I
#   10.N.0.254    this machine, which can reach the addresses above and no pod
#   10.N.I.0/24   the pods of node I
#   10.N.96.0/24  Services. There is no kube-proxy, so only headless ones and "kubernetes" work

cluster=$dir/kubernetes
cluster_programs=$dir/kubernetes-programs
cluster_path=$cluster_programs/conda/bin:$engine_path
cluster_link=${name}k
cluster_namespace=zukhruf
cluster_nodes=(1 2)
control_daemons=(etcd kube-apiserver kube-controller-manager kube-scheduler coredns cluster-registry)

admin() { kubectl --kubeconfig "$cluster/admin.kubeconfig" --cache-dir "$cluster/cache" "$@"; }

start_cluster() {
	[[ $engine_version == 26.1 ]] || die "the cluster needs the containerd of Engine 26.1, not $engine_version"
	install_cluster_programs
	if ! cluster_running; then
		say "starting Kubernetes in $cluster"
		stop_cluster
		mkdir -m 700 "$cluster"
		boot_cluster
		touch "$cluster/complete"
	fi
	build_probe
	publish_images
	apply_role
}

cluster_running() {
	local daemon
	[[ -e $cluster/complete ]] || return 1
	for daemon in "${control_daemons[@]}" "${cluster_nodes[@]/#/containerd-}" "${cluster_nodes[@]/#/kubelet-}"; do
		running "$daemon" >/dev/null || return 1
	done
}

install_cluster_programs() {
	[[ ! -e $cluster_programs/complete ]] || return 0
	say "fetching the Kubernetes programs"
	rm -rf "$cluster_programs"
	mkdir -p "$cluster_programs/debian" "$dir/build"
	begin kubernetes-programs unpack_conda "" "$cluster_programs/conda" kubernetes-{server,node,client}=1.34 etcd coredns
	begin cni-plugins unpack_debian_alone trixie "$cluster_programs/debian" containernetworking-plugins
	finish kubernetes-programs cni-plugins
	ln -sf "$cluster_programs/conda/bin/kubectl" "$dir/bin/"
	rm -rf "$dir/build"
	touch "$cluster_programs/complete"
}

boot_cluster() {
	local net node
	net=10.$(free_subnet)
	make_control_network
	make_cluster_credentials
	start_control_plane
	start_registry
	for node in "${cluster_nodes[@]}"; do
		start_node "$node"
	done
	for node in "${cluster_nodes[@]}"; do
		await "kubelet-$node" admin wait --for=condition=Ready --timeout=5s "node/node-$node"
	done
	make_namespace
}

# spawn_namespaces NAME FLAG... starts a process that holds new namespaces: network, mount, process and those of
# the flags. It is the first process in them, so everything that runs there dies with it.
spawn_namespaces() {
	local holder=$1
	shift
	spawn "$holder" unshare --net --mount --propagation slave --pid --kill-child --mount-proc "$@" \
		"$unpacked/debian/usr/bin/tini-static" -- sleep infinity
	await "$holder" pgrep -x -P "$(running "$holder")" tini-static
	inside "$holder" ip link set lo up
}

first_process() { pgrep -P "$(running "$1")"; }

# inside NAME COMMAND... runs a command in the namespaces of that name.
inside() { nsenter --target "$(first_process "$1")" --all env -i PATH="$cluster_path" "${@:2}"; }

# spawn_inside NAME DAEMON COMMAND... starts a daemon there.
spawn_inside() { spawn "$2" nsenter --target "$(first_process "$1")" --all env -i PATH="$cluster_path" "${@:3}"; }

# The control plane's namespace has the bridge that joins this machine and the nodes. It forwards nothing.
# It also has the address of the "kubernetes" Service, at which pods look for the API server.
make_control_network() {
	spawn_namespaces control-plane
	ip link add "$cluster_link" type veth peer name machine netns "$(first_process control-plane)"
	ip address add "$net.0.254/16" dev "$cluster_link"
	ip link set "$cluster_link" up
	inside control-plane ip -batch - <<-COMMANDS
		link add nodes address 02:42:00:00:00:01 type bridge
		link set nodes up
		link set machine master nodes up
		address add $net.0.1/24 dev nodes
		address add $net.96.1/32 dev lo
	COMMANDS
}

# One key serves the API, signs service accounts' tokens and identifies the API server to the kubelets.
# The cluster's own daemons all use the administrator's token.
make_cluster_credentials() {
	local token
	openssl req -x509 -days 3650 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj "/CN=Zukhruf testbed" \
		-addext "subjectAltName=IP:$net.0.1,IP:$net.96.1,DNS:kubernetes.default.svc" \
		-keyout "$cluster/key.pem" -out "$cluster/cert.pem" 2>>"$dir/log/tls.log" || die "openssl failed; see $dir/log/tls.log"
	token=$(openssl rand -hex 16)
	echo "$token,admin,admin,system:masters" >"$cluster/tokens.csv"
	kubeconfig "$token" >"$cluster/admin.kubeconfig"
}

# kubeconfig TOKEN prints a kubeconfig for the tests' namespace.
kubeconfig() {
	cat <<YAML
apiVersion: v1
kind: Config
clusters: [{name: testbed, cluster: {server: "https://$net.0.1", certificate-authority: $cluster/cert.pem}}]
users: [{name: testbed, user: {token: "$1"}}]
contexts: [{name: testbed, context: {cluster: testbed, user: testbed, namespace: $cluster_namespace}}]
current-context: testbed
YAML
}

start_control_plane() {
	local client=(--kubeconfig "$cluster/admin.kubeconfig" --leader-elect=false --secure-port 0)
	# A cluster that has stopped is never started again, so its data need not reach the disk.
	mkdir "$cluster/etcd"
	inside control-plane mount -t tmpfs tmpfs "$cluster/etcd"
	spawn_inside control-plane etcd etcd --data-dir "$cluster/etcd/data" --logger zap --log-level warn \
		--listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
	spawn_inside control-plane kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
		--advertise-address "$net.0.1" --secure-port 443 --service-cluster-ip-range "$net.96.0/24" \
		--tls-cert-file "$cluster/cert.pem" --tls-private-key-file "$cluster/key.pem" \
		--token-auth-file "$cluster/tokens.csv" --authorization-mode RBAC \
		--enable-admission-plugins OwnerReferencesPermissionEnforcement,PodNodeSelector \
		--service-account-issuer https://kubernetes.default.svc \
		--service-account-key-file "$cluster/cert.pem" --service-account-signing-key-file "$cluster/key.pem" \
		--kubelet-client-certificate "$cluster/cert.pem" --kubelet-client-key "$cluster/key.pem" \
		--kubelet-preferred-address-types InternalIP
	await kube-apiserver admin get --raw /readyz
	# A busy machine must not make a node look lost.
	spawn_inside control-plane kube-controller-manager kube-controller-manager "${client[@]}" \
		--root-ca-file "$cluster/cert.pem" --node-monitor-grace-period 1h
	spawn_inside control-plane kube-scheduler kube-scheduler "${client[@]}"
	cat >"$cluster/Corefile" <<CONFIG
. {
	errors
	kubernetes cluster.local in-addr.arpa {
		kubeconfig $cluster/admin.kubeconfig testbed
	}
}
CONFIG
	spawn_inside control-plane coredns coredns -conf "$cluster/Corefile"
}

make_namespace() {
	admin apply --filename - >/dev/null <<YAML
apiVersion: v1
kind: Namespace
metadata:
  name: $cluster_namespace
  labels: {pod-security.kubernetes.io/enforce: baseline}
YAML
	apply_role
	await kube-controller-manager admin get serviceaccount/default configmap/kube-root-ca.crt
	kubeconfig "$(admin create token zukhruf --duration 8760h)" >"$cluster/kubeconfig"
}

# apply_role applies the manual's own text: the YAML block that starts with the service account.
apply_role() {
	sed -n '/^# zukhruf-role.yaml$/,/^```$/{/^```$/!p}' "$support/../../docs/kubernetes.md" >"$cluster/role.new"
	cmp -s "$cluster/role.new" "$cluster/role.yaml" || admin apply --filename "$cluster/role.new" >/dev/null
	mv "$cluster/role.new" "$cluster/role.yaml"
}

print_cluster_exports() {
	printf 'export %s=%q\n' \
		ZUKHRUF_TESTING_ENGINE kubernetes \
		KUBECONFIG "$cluster/kubeconfig" \
		KUBECACHEDIR "$cluster/cache" \
		ZUKHRUF_TESTBED_ADMIN_KUBECONFIG "$cluster/admin.kubeconfig" \
		ZUKHRUF_TESTBED_PROBE_IMAGE "$probe_image"
}

# stop_namespaces NAME kills all that runs in them. Their mounts and links go with them.
stop_namespaces() {
	local first
	running "$1" >/dev/null || return 0
	first=$(first_process "$1") && kill -KILL "$first"
	# The holder ends once the last of those processes has.
	while running "$1" >/dev/null; do
		sleep 0.1
	done
}

stop_cluster() {
	local node
	[[ ! -e /sys/class/net/$cluster_link ]] || ip link delete "$cluster_link"
	for node in "${cluster_nodes[@]}"; do
		stop_node "$node"
	done
	stop_namespaces control-plane
	rm -rf --one-file-system "$cluster"
}
