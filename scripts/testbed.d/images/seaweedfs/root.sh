# The official image is Alpine, so its shell and tools are BusyBox's.
root_seaweedfs() {
	local root=$1
	# shellcheck source=../busybox/root.sh
	. "$support/images/busybox/root.sh"
	root_busybox "$root"
	unpack_conda "$root" /usr/local seaweedfs=4.18
	mv "$root/usr/local/bin/weed" "$root/usr/bin/"
	unpack_debian_alone trixie "$root" gosu
	rm "$root"/etc/{passwd,group}
	add_users "$root" seaweed:1000:/home/seaweed
	install -d -o 1000 -g 1000 "$root"/{data/{,filerldb2},etc/seaweedfs,home/seaweed}
	printf '%s\n' '[leveldb2]' 'dir = "/data/filerldb2"' 'enabled = true' >"$root/etc/seaweedfs/filer.toml"
}
