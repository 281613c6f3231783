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
