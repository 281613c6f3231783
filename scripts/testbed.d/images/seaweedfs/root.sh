root_seaweedfs() {
	local root=$1
	mkdir -p "$root/usr"
	unpack_conda "$root" /usr/local seaweedfs=4.18
	unpack_base trixie "$root" busybox-static curl
	ln -s ../local/bin/weed "$root/usr/bin/"
	# The official image is Alpine, so its shell and tools are BusyBox's.
	rm "$root"/usr/bin/{sh,bash}
	chroot "$root" /usr/bin/busybox --install /usr/bin
	add_users "$root" seaweed:1000:/home/seaweed
	install -d -o 1000 -g 1000 "$root"/{data/{,filerldb2},etc/seaweedfs,home/seaweed}
	printf '%s\n' '[leveldb2]' 'dir = "/data/filerldb2"' 'enabled = true' >"$root/etc/seaweedfs/filer.toml"
}
