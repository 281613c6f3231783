# The official image is Alpine, so its shell and tools are BusyBox's.
root_nats() {
	local root=$1
	# shellcheck source=../busybox/root.sh
	. "$support/images/busybox/root.sh"
	root_busybox "$root"
	unpack_debian_alone trixie "$root" nats-server libc6
	ln -s usr/lib usr/lib64 "$root/"
}
