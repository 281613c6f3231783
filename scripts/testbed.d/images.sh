# Stand-ins for the official images. Each has a root file system made here, and
# a folder under images/ with its Dockerfile and entrypoint.

declare -A image_tags=(
	[busybox]=busybox:latest
	[postgres]=postgres:18-alpine
	[mysql]=mysql:lts
	[mariadb]=mariadb:lts
	[clickhouse]=clickhouse:lts
)

# recipe IMAGE prints a digest of all that the image is made from.
recipe() {
	cat "$support"/{images,packages}.sh "$support/images/entrypoint.sh" "$support/images/$1"/* | sha256sum | cut -c1-16
}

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

# Like the Alpine image, it has BusyBox's tools, and an en_US.utf8 that collates as C does.
root_postgres() {
	local root=$1
	mkdir -p "$root/usr"
	unpack_conda "$root" /usr/local postgresql=18
	unpack_base trixie "$root" busybox libuuid1
	chroot "$root" /usr/bin/busybox --install -s /usr/bin
	ln -s C.utf8 "$root/usr/lib/locale/en_US.utf8"
	# This build's clients look for the socket in /tmp, and the official image has it in /var/run/postgresql.
	printf '%s\n' "listen_addresses = '*'" "unix_socket_directories = '/var/run/postgresql, /tmp'" \
		>>"$root/usr/local/share/postgresql.conf.sample"
	add_users "$root" postgres:70:/var/lib/postgresql
	install -d -o 70 -g 70 -m 1777 "$root/var/lib/postgresql"
	install -d -o 70 -g 70 -m 3777 "$root/run/postgresql"
}

root_mysql() {
	local root=$1
	mkdir -p "$root/usr"
	unpack_conda "$root" /usr/local mysql-server=8.4 mysql-client=8.4
	unpack_base trixie "$root" "${gnu_tools[@]}"
	add_users "$root" mysql:999:/var/lib/mysql
	install -d -o 999 -g 999 -m 1777 "$root/var/lib/mysql" "$root/run/mysqld"
	install -d -o 999 -g 999 -m 750 "$root/var/lib/mysql-files"
	mkdir -p "$root/etc/mysql/conf.d"
}

root_mariadb() {
	local root=$1
	unpack_base trixie "$root" "${gnu_tools[@]}" mariadb-server-core mariadb-client-core
	# These two add mariadb-dump, mariadb-admin and plugins. Their dependencies serve Galera and Perl scripts.
	unpack_debian_alone trixie "$root" mariadb-server mariadb-client
	rm -r "$root/etc/mysql"
	add_users "$root" mysql:999:/var/lib/mysql
	install -d -o 999 -g 999 -m 1777 "$root/var/lib/mysql" "$root/run/mysqld"
	mkdir -p "$root"/etc/mysql/{conf.d,mariadb.conf.d}
}

# Debian 12 is the last release that has a ClickHouse server.
root_clickhouse() {
	local root=$1
	unpack_base bookworm "$root" "${gnu_tools[@]}" clickhouse-server clickhouse-client
	add_users "$root" clickhouse:101:/var/lib/clickhouse
	install -d -o 101 -g 101 -m 777 "$root"/var/{lib/clickhouse,log/clickhouse-server} \
		"$root"/etc/clickhouse-server/{,config.d,users.d}
}

gnu_tools=(coreutils findutils grep gzip hostname sed tar)

# unpack_base SUITE ROOT PACKAGE... adds what all database images have, and the given packages.
unpack_base() {
	local suite=$1 root=$2 folder
	shift 2
	mkdir -p "$root"/{docker-entrypoint-initdb.d,root,run,tmp,usr/local/bin,var/tmp}
	chmod 1777 "$root"/{tmp,var/tmp}
	ln -s ../run "$root/var/run"
	for folder in bin lib lib64 sbin; do
		mkdir -p "$root/usr/$folder"
		ln -s "usr/$folder" "$root/$folder"
	done
	unpack_debian "$suite" "$root" bash dash gosu libc-bin tzdata "$@"
	ln -sf /usr/share/zoneinfo/UTC "$root/etc/localtime"
	install -D "$support/images/entrypoint.sh" "$root/usr/local/lib/entrypoint.sh"
}

# add_users ROOT NAME:ID:HOME writes the user database: root, nobody and one more.
add_users() {
	local entry user id home
	for entry in root:0:/root "$2" nobody:65534:/; do
		IFS=: read -r user id home <<<"$entry"
		echo "$user:x:$id:$id::$home:/bin/sh" >>"$1/etc/passwd"
		echo "$user:x:$id:" >>"$1/etc/group"
	done
}

# begin_images starts a step for each image whose recipe has changed since it was built.
# The steps need the engine only at their end, and wait for it there.
begin_images() {
	local image
	building=()
	for image in "${!image_tags[@]}"; do
		[[ -e $dir/images/$image.recipe && $(<"$dir/images/$image.recipe") == "$(recipe "$image")" ]] || building+=("$image")
	done
	((${#building[@]})) || return 0
	command -v micromamba >/dev/null ||
		die "micromamba is not on PATH: Postgres 18 and MySQL 8.4 come from conda-forge"
	say "building ${building[*]}"
	rm -rf "$dir/build"
	mkdir -p "$dir/build" "$dir/images"
	for image in "${building[@]}"; do
		begin "$image" build_image "$image"
	done
}

finish_images() {
	finish "${building[@]}"
	rm -rf "$dir/build"
}

build_image() {
	local image=$1 root=$dir/build/$1
	mkdir "$root"
	"root_$image" "$root"
	until engine version >/dev/null 2>&1; do
		kill -0 $$
		sleep 0.5
	done
	tar -C "$root" -c . | engine import - "zukhruf-testbed/root:$image"
	engine build --force-rm --tag "${image_tags[$image]}" "$support/images/$image"
	engine rmi "zukhruf-testbed/root:$image"
	recipe "$image" >"$dir/images/$image.recipe"
}

# forget_missing_images has an image that someone removed from the engine built again.
forget_missing_images() {
	local image present
	present=$(engine images --format '{{.Repository}}:{{.Tag}}')
	for image in "${!image_tags[@]}"; do
		grep -qxF "${image_tags[$image]}" <<<"$present" || rm -f "$dir/images/$image.recipe"
	done
}
