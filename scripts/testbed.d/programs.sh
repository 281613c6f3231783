# The programs that the testbed and the tests run. The Docker CLI, its plugins and
# Engine 26.1 are unpacked into the testbed's folder; the rest are installed on this machine.

client_packages=(docker-cli=29 docker-compose=5 runc=1)
unpacked=$dir/programs
buildx=$unpacked/buildx/usr/libexec/docker/cli-plugins/docker-buildx

# Where dockerd, containerd and runc are found. For Engine 20.10 the first two folders do not exist.
engine_path=$unpacked/debian/usr/sbin:$unpacked/debian/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin

# missing_packages prints the Debian package of each program that this machine lacks.
# The engine runs iptables only inside containers' network namespaces, for its DNS server.
missing_packages() {
	local pair pairs=(sshd:openssh-server ssh:openssh-client docker-registry:docker-registry chromium:chromium
		ip:iproute2 iptables:iptables openssl:openssl pgrep:procps pigz:pigz)
	[[ $engine_version != 20.10 ]] || pairs+=(dockerd:docker.io)
	for pair in "${pairs[@]}"; do
		PATH=$caller_path:/usr/sbin:/sbin command -v "${pair%:*}" >/dev/null || echo "${pair#*:}"
	done
}

have_programs() { [[ -e $unpacked/complete && $dir/cli/cli-plugins/docker-buildx -ef $buildx && -z $(missing_packages) ]]; }

install_programs() {
	local missing
	mapfile -t missing < <(missing_packages)
	if [[ -e $unpacked/complete ]]; then
		install_packages "${missing[@]}"
		[[ $dir/cli/cli-plugins/docker-buildx -ef $buildx ]] || unpack_buildx >&2 # the caller evaluates our standard output
		return
	fi
	say "fetching the Docker programs"
	rm -rf "$unpacked"
	mkdir -p "$unpacked" "$dir/build"
	begin programs unpack_programs
	install_packages "${missing[@]}"
	finish programs
	touch "$unpacked/complete"
}

# Compose builds only with buildx 0.17 or later. Debian 13's is older, and conda-forge's does
# not know its own version.
unpack_buildx() {
	mkdir -p "$unpacked/buildx" "$dir/build"
	unpack_debian_alone forky "$unpacked/buildx" docker-buildx
	ln -sf "$buildx" "$dir/cli/cli-plugins/"
}

unpack_programs() {
	unpack_conda "" "$unpacked/conda" "${client_packages[@]}"
	mkdir -p "$dir/cli/cli-plugins"
	ln -sf "$unpacked/conda/bin/docker" "$dir/bin/"
	ln -sf "$unpacked/conda/bin/docker-compose" "$dir/cli/cli-plugins/"
	unpack_buildx
	[[ $engine_version != 20.10 ]] || return 0
	mkdir "$unpacked/debian"
	unpack_debian_alone trixie "$unpacked/debian" docker.io containerd tini
	# Debian 13's engine runs on Debian 12 as it is, but its runc does not.
	ln -s "$unpacked/conda/bin/runc" "$unpacked/debian/usr/bin/"
}
