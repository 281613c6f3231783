root_busybox() {
	local root=$1
	mkdir -p "$root"/{bin,etc,home,root,tmp,var/www}
	chmod 1777 "$root/tmp"
	unpack_debian_alone trixie "$root" busybox-static
	mv "$root/usr/bin/busybox" "$root/bin/"
	rm -r "${root:?}/usr"
	mkdir -p "$root"/usr/{bin,sbin}
	chroot "$root" /bin/busybox --install /bin
	add_users "$root" www-data:33:/var/www
}
