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
