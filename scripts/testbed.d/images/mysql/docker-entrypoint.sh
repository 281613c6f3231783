#!/bin/bash
# shellcheck source=../entrypoint.sh
. /usr/local/lib/entrypoint.sh

client() { mysql --protocol=socket --socket="$socket" --user=root --comments "$@"; }

run_sql() { MYSQL_PWD=$MYSQL_ROOT_PASSWORD client ${MYSQL_DATABASE:+"--database=$MYSQL_DATABASE"}; }

# As in the official image, values are pasted into the SQL unescaped.
accounts() {
	local host=${MYSQL_ROOT_HOST:-%}
	echo "SET SESSION sql_log_bin = 0; ALTER USER root@localhost IDENTIFIED BY '$MYSQL_ROOT_PASSWORD';"
	[[ $host == localhost ]] ||
		echo "CREATE USER root@'$host' IDENTIFIED BY '$MYSQL_ROOT_PASSWORD'; GRANT ALL ON *.* TO root@'$host' WITH GRANT OPTION;"
	[[ -z $MYSQL_DATABASE ]] || echo "CREATE DATABASE IF NOT EXISTS \`$MYSQL_DATABASE\`;"
	[[ -n $MYSQL_USER && -n $MYSQL_PASSWORD ]] || return 0
	echo "CREATE USER '$MYSQL_USER'@'%' IDENTIFIED BY '$MYSQL_PASSWORD';"
	[[ -z $MYSQL_DATABASE ]] || echo "GRANT ALL ON \`${MYSQL_DATABASE//_/\\_}\`.* TO '$MYSQL_USER'@'%';"
}

initialise() {
	[[ -n $MYSQL_ROOT_PASSWORD$MYSQL_ALLOW_EMPTY_PASSWORD$MYSQL_RANDOM_ROOT_PASSWORD ]] ||
		fail "Database is uninitialized and password option is not specified. Set MYSQL_ROOT_PASSWORD."
	[[ $MYSQL_USER != root ]] || fail 'MYSQL_USER="root": MYSQL_USER and MYSQL_PASSWORD are for a regular user'
	if [[ -n $MYSQL_RANDOM_ROOT_PASSWORD ]]; then
		MYSQL_ROOT_PASSWORD=$(head -c 24 /dev/urandom | base64)
		echo "GENERATED ROOT PASSWORD: $MYSQL_ROOT_PASSWORD"
	fi
	"$@" --initialize-insecure --default-time-zone=SYSTEM --autocommit=1
	"$@" --skip-networking --default-time-zone=SYSTEM --socket="$socket" &
	local server=$!
	await_temporary_server $server client --execute 'SELECT 1'
	[[ -n $MYSQL_INITDB_SKIP_TZINFO ]] || mysql_tzinfo_to_sql /usr/share/zoneinfo | client mysql
	accounts | client
	run_init_folder
	kill $server
	wait $server
	printf '\nMySQL init process done. Ready for start up.\n\n'
}

[[ $1 != -* ]] || set -- mysqld "$@"
if [[ $1 == mysqld ]] && ! asks_for_help "$@"; then
	read_secret_files MYSQL_{ROOT_PASSWORD,ROOT_HOST,DATABASE,USER,PASSWORD}
	settings=$("$@" --verbose --help --log-bin-index="$(mktemp -u)") || fail "mysqld failed while attempting to check config"
	datadir=$(sed -n 's/^datadir  *//p' <<<"$settings")
	socket=$(sed -n 's/^socket  *//p' <<<"$settings")
	own mysql "$datadir" "${socket%/*}"
	((EUID != 0)) || exec gosu mysql "$0" "$@"
	[[ -d $datadir/mysql ]] || initialise "$@"
	# The official image leaves this link in the data folder, where whoever copies the folder meets it.
	ln -sfT "$socket" "$datadir/mysql.sock" || true
fi
exec "$@"
