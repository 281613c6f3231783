# The programs that the tests of local servers run: Debian's Postgres 15 and MariaDB,
# and conda-forge's MySQL.

local_servers=$dir/local-servers

# install_local_servers installs those that are missing. What would bring a service with it
# is unpacked into the testbed's folder instead, and linked into the folder on its PATH.
install_local_servers() {
	local missing=()
	[[ -x /usr/lib/postgresql/15/bin/postgres ]] || missing+=(postgresql-15)
	[[ -x /usr/sbin/mariadbd ]] || missing+=(mariadb-server-core)
	install_packages "${missing[@]}"
	[[ ! -e $local_servers/complete ]] || return 0
	say "fetching the programs for local servers"
	rm -rf "$local_servers"
	mkdir -p "$local_servers/mariadb" "$dir/build"
	begin local-servers unpack_local_servers
	finish local-servers
	touch "$local_servers/complete"
}

unpack_local_servers() {
	unpack_conda "" "$local_servers/mysql" mysql-server=9.6 mysql-client=9.6
	unpack_debian_alone bookworm "$local_servers/mariadb" mariadb-server mariadb-client
	ln -sf "$local_servers/mysql/bin/mysqld" "$local_servers/mariadb/usr/bin/mariadb-tzinfo-to-sql" "$dir/bin/"
}
