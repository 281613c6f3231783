# The official images are Alpine, so their shell and tools are BusyBox's.
# shellcheck source=../busybox/root.sh
. "$support/images/busybox/root.sh"

root_redis() { unpack_key_value_server redis "$1"; }

# This one runs its server as a child of tini, so that tests cover an entrypoint that stays.
root_redis_valkey() {
	unpack_key_value_server valkey "$1" tini
	ln -s valkey-cli "$1/usr/bin/redis-cli"
}

# unpack_key_value_server NAME ROOT PACKAGE... adds the programs of redis or valkey, and the given packages.
unpack_key_value_server() {
	local name=$1 root=$2
	shift 2
	root_busybox "$root"
	unpack_debian_alone trixie "$root" "$name-tools" gosu "$@" \
		libatomic1 libc6 libcap2 libgcc-s1 libjemalloc2 liblzf1 libssl3t64 libstdc++6 libsystemd0 libzstd1 zlib1g
	ln -s usr/lib usr/lib64 "$root/"
	ln -s "$name-check-rdb" "$root/usr/bin/$name-server" # one program, which goes by its name
	rm "$root"/etc/{passwd,group}
	add_users "$root" "$name:999:/data"
	install -d -o 999 -g 999 "$root/data"
}
