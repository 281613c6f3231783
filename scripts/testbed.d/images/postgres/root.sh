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
