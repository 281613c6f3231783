# Does for a local server what the official image's entrypoint does: it initialises
# the data folder if that is empty, and becomes the server $0, with the given flags.
# Every program gets --no-defaults, because the machine's option files describe
# the user's own server.
set -e

# What the images' option files set comes first, so that the given flags override it.
set -- --skip-name-resolve --host-cache-size=0 --character-set-server=utf8mb4 --tmpdir="$ZUKHRUF_ROOT/tmp" "$@"
if [ "$ZUKHRUF_FLAVOR" = mysql ]; then
	mkdir -p files
	set -- --secure-file-priv="$ZUKHRUF_ROOT/files" "$@" --loose-mysqlx=OFF
	password=$MYSQL_ROOT_PASSWORD accounts=mysql.user zones_to_sql=mysql_tzinfo_to_sql
else
	password=$MARIADB_ROOT_PASSWORD accounts=mysql.global_priv zones_to_sql=mariadb-tzinfo-to-sql
fi
set -- --no-defaults "$@" --datadir="$ZUKHRUF_DATA"

# setup prints the statements that follow the system tables' creation.
setup() {
	identified="IDENTIFIED BY '$(printf %s "$password" | LC_ALL=C sed "s/[\\\\']/\\\\&/g")'"
	printf '%s;\n' "SET NAMES utf8mb4" "SET sql_log_bin = 0, sql_mode = '', autocommit = 1" \
		"DELETE FROM $accounts WHERE user = 'root' AND host <> 'localhost'" "DELETE FROM mysql.proxies_priv WHERE host <> 'localhost'" \
		"FLUSH PRIVILEGES" "ALTER USER root@localhost $identified" \
		"CREATE USER $ZUKHRUF_ADMINISTRATOR $identified" "GRANT ALL ON *.* TO $ZUKHRUF_ADMINISTRATOR WITH GRANT OPTION" \
		"$ZUKHRUF_CREATE" "USE mysql"
	[ -z "$MYSQL_INITDB_SKIP_TZINFO$MARIADB_INITDB_SKIP_TZINFO" ] || return 0
	for zones in /usr/share/zoneinfo /etc/zoneinfo "${0%/*}/../share/zoneinfo"; do
		if [ -d "$zones" ]; then
			"$zones_to_sql" "$zones/" 2>/dev/null # it warns of each file that is not a zone
			return
		fi
	done
}

if [ ! -d "$ZUKHRUF_DATA/mysql" ]; then
	setup >setup.sql
	if [ "$ZUKHRUF_FLAVOR" = mysql ]; then
		"$0" "$@" --initialize-insecure --default-time-zone=SYSTEM --init-file="$ZUKHRUF_ROOT/setup.sql"
	else
		if [ "$OS" = Windows_NT ]; then # its installer is another program, with other flags
			mariadb-install-db --datadir="$ZUKHRUF_DATA"
		else
			(
				for flag; do # the installer splits at their spaces the flags that it passes on
					shift
					case $flag in *[[:space:]]*) ;; *) set -- "$@" "$flag" ;; esac
				done
				mariadb-install-db "$@" --datadir="$ZUKHRUF_DATA" --auth-root-authentication-method=normal --skip-test-db \
					--default-time-zone=SYSTEM --skip-log-bin
			)
		fi
		"$0" "$@" --bootstrap --default-time-zone=SYSTEM --skip-log-bin <setup.sql
	fi
	rm setup.sql
fi

exec "$0" "$@" --bind-address=127.0.0.1 --port="$MYSQL_TCP_PORT" --socket="$MYSQL_UNIX_PORT" --pid-file="$ZUKHRUF_ROOT/server.pid"
