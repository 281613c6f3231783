# Stand-ins for the official images. Each has a root file system made here, and takes its
# Dockerfile and entrypoint from the folder under images/ that the first word of its name gives.

declare -A image_tags=(
	[busybox]=busybox:latest
	[postgres_18]=postgres:18-alpine
	[postgres_15]=postgres:15
	[postgres_postgis]=postgis/postgis:17-3.5
	[mysql_9]=mysql:lts
	[mysql_8]=mysql:8.4
	[mariadb]=mariadb:lts
	[clickhouse]=clickhouse:lts
)

# The build arguments of the images that share a Dockerfile.
declare -A image_arguments=(
	[postgres_18]="MAJOR=18 DATA=/var/lib/postgresql/18/docker VOLUME=/var/lib/postgresql"
	[postgres_15]="MAJOR=15 EXTRA_PATH=:/usr/lib/postgresql/15/bin"
	[postgres_postgis]="MAJOR=17 EXTRA_PATH=:/usr/lib/postgresql/17/bin"
	[mysql_9]="MAJOR=9.6"
	[mysql_8]="MAJOR=8.4"
)

image_folder() { echo "$support/images/${1%%_*}"; }

# recipe IMAGE prints a digest of all that the image is made from.
recipe() {
	cat "$support"/{images,packages}.sh "$support/images/entrypoint.sh" "$(image_folder "$1")"/* | sha256sum | cut -c1-16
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
root_postgres_18() {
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

root_postgres_15() { unpack_debian_postgres bookworm "$1" 15; }

# TimescaleDB and pg_cron are installed but not preloaded. Tests derive images that load them.
root_postgres_postgis() {
	local root=$1 control
	unpack_debian_postgres trixie "$root" 17 postgresql-17-{cron,timescaledb} \
		libgeos-c1t64 libjson-c5 libproj25 libprotobuf-c1
	# Their other dependencies are large, and serve only the raster and SFCGAL extensions.
	unpack_debian_alone trixie "$root" postgresql-17-postgis-3{,-scripts}
	rm "$root"/usr/share/postgresql/17/extension/postgis_{raster,sfcgal}*
	# The package's install script would make these links.
	for control in "$root"/usr/share/postgresql/17/extension/*-3.control; do
		ln -s "${control##*/}" "${control%-3.control}.control"
	done
	install -m 644 "$support/images/postgres/10_postgis.sh" "$root/docker-entrypoint-initdb.d/"
}

# unpack_debian_postgres SUITE ROOT MAJOR PACKAGE... lays Postgres out as the official Debian images do,
# with a real en_US.utf8 and a self-signed certificate. JIT and Debian's cluster tools are left out for their size.
unpack_debian_postgres() {
	local suite=$1 root=$2 major=$3
	shift 3
	unpack_base "$suite" "$root" "${gnu_tools[@]}" "postgresql-$major" locales "$@" \
		'!libllvm*' '!libz3*' '!*perl*' '!postgresql*-common*'
	rm -r "$root/usr/lib/postgresql/$major"/lib/{bitcode,llvmjit*}
	chroot "$root" /usr/bin/localedef --inputfile en_US --charmap UTF-8 en_US.UTF-8
	echo "listen_addresses = '*'" >>"$root/usr/share/postgresql/$major/postgresql.conf.sample"
	add_users "$root" postgres:999:/var/lib/postgresql
	install -d -o 999 -g 999 -m 1777 "$root"/var/lib/postgresql{,/data}
	install -d -o 999 -g 999 -m 3777 "$root/run/postgresql"
	install -d -g 999 -m 710 "$root/etc/ssl/private"
	chroot "$root" /usr/bin/openssl req -x509 -days 3650 -nodes -newkey rsa:2048 -subj /CN=localhost \
		-keyout /etc/ssl/private/ssl-cert-snakeoil.key -out /etc/ssl/certs/ssl-cert-snakeoil.pem
	chgrp 999 "$root/etc/ssl/private/ssl-cert-snakeoil.key"
	chmod 640 "$root/etc/ssl/private/ssl-cert-snakeoil.key"
}

root_mysql_9() { unpack_mysql "$1" 9.6; }

root_mysql_8() { unpack_mysql "$1" 8.4; }

unpack_mysql() {
	local root=$1 version=$2
	mkdir -p "$root/usr"
	unpack_conda "$root" /usr/local "mysql-server=$version" "mysql-client=$version"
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
	# ZooKeeper stands in for ClickHouse Keeper. It runs without these packages' other dependencies.
	unpack_debian_alone bookworm "$root" openjdk-17-jre-headless lib{zookeeper,slf4j,dropwizard-metrics,snappy,commons-io}-java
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
	say "building ${building[*]}"
	mkdir -p "$dir/build" "$dir/images"
	for image in "${building[@]}"; do
		begin "$image" build_image "$image"
	done
}

build_image() {
	local image=$1 root=$dir/build/$1 base=zukhruf-testbed/root:$1 argument flags=()
	mkdir "$root"
	"root_$image" "$root"
	until engine version >/dev/null 2>&1; do
		kill -0 $$
		sleep 0.5
	done
	# The containerd store would spend most of the build compressing a plain archive, but keeps a gzip file as it is.
	tar -C "$root" -c . | pigz -0 | engine import - "$base"
	for argument in "BASE=$base" ${image_arguments[$image]:-}; do
		flags+=(--build-arg "$argument")
	done
	engine build --force-rm "${flags[@]}" --tag "${image_tags[$image]}" "$(image_folder "$image")"
	engine rmi "$base"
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
