#!/bin/bash
# shellcheck source=../entrypoint.sh
. /usr/local/lib/entrypoint.sh

client() { mariadb --protocol=socket --socket="$socket" --user=root --skip-ssl --binary-mode "$@"; }

run_sql() { MYSQL_PWD=$MARIADB_ROOT_PASSWORD client ${MARIADB_DATABASE:+"--database=$MARIADB_DATABASE"}; }

literal() {
	local text=${1//\\/\\\\}
	echo "'${text//\'/\\\'}'"
}

accounts() {
	local host=${MARIADB_ROOT_HOST:-%} identified
	identified="IDENTIFIED BY $(literal "$MARIADB_ROOT_PASSWORD")"
	[[ -z $MARIADB_ROOT_PASSWORD_HASH ]] || identified="IDENTIFIED BY PASSWORD '$MARIADB_ROOT_PASSWORD_HASH'"
	echo "SET SESSION sql_log_bin = 0, sql_mode = '';"
	echo "DROP USER IF EXISTS root@'127.0.0.1', root@'::1', root@'$HOSTNAME'; ALTER USER root@localhost $identified;"
	[[ $host == localhost ]] ||
		echo "CREATE USER root@'$host' $identified; GRANT ALL ON *.* TO root@'$host' WITH GRANT OPTION;"
	[[ -z $MARIADB_DATABASE ]] || echo "CREATE DATABASE IF NOT EXISTS \`$MARIADB_DATABASE\`;"
	[[ -n $MARIADB_USER && -n $MARIADB_PASSWORD ]] || return 0
	echo "CREATE USER '$MARIADB_USER'@'%' IDENTIFIED BY $(literal "$MARIADB_PASSWORD");"
	[[ -z $MARIADB_DATABASE ]] || echo "GRANT ALL ON \`${MARIADB_DATABASE//_/\\_}\`.* TO '$MARIADB_USER'@'%';"
}

initialise() {
	[[ -n $MARIADB_ROOT_PASSWORD$MARIADB_ROOT_PASSWORD_HASH$MARIADB_RANDOM_ROOT_PASSWORD ||
		-n $MARIADB_ALLOW_EMPTY_ROOT_PASSWORD$MYSQL_ALLOW_EMPTY_PASSWORD ]] ||
		fail "Database is uninitialized and password option is not specified. Set MARIADB_ROOT_PASSWORD."
	if [[ -n $MARIADB_RANDOM_ROOT_PASSWORD ]]; then
		MARIADB_ROOT_PASSWORD=$(head -c 24 /dev/urandom | base64)
		echo "GENERATED ROOT PASSWORD: $MARIADB_ROOT_PASSWORD"
	fi
	local argument plain=()
	for argument in "${@:2}"; do
		[[ $argument == *[[:space:]]* ]] || plain+=("$argument")
	done
	mariadb-install-db --datadir="$datadir" --rpm --auth-root-authentication-method=normal "${plain[@]}" \
		--skip-test-db --default-time-zone=SYSTEM --skip-log-bin
	"$@" --skip-networking --default-time-zone=SYSTEM --socket="$socket" &
	local server=$!
	await_temporary_server $server client --execute 'SELECT 1'
	[[ -n $MARIADB_INITDB_SKIP_TZINFO ]] || mariadb-tzinfo-to-sql --skip-write-binlog /usr/share/zoneinfo | client mysql
	accounts | client
	run_init_folder
	kill $server
	wait $server
	printf '\nMariaDB init process done. Ready for start up.\n\n'
}

[[ $1 != -* ]] || set -- mariadbd "$@"
if [[ $1 == mariadbd ]] && ! asks_for_help "$@"; then
	for setting in ROOT_PASSWORD RANDOM_ROOT_PASSWORD ROOT_HOST DATABASE USER PASSWORD INITDB_SKIP_TZINFO; do
		preferred=MARIADB_$setting fallback=MYSQL_$setting
		read_secret_files "$preferred" "$fallback"
		export "$preferred=${!preferred:-${!fallback}}"
	done
	settings=$("$@" --verbose --help) || fail "mariadbd failed while attempting to check config"
	datadir=$(sed -n 's/^datadir  *//p' <<<"$settings")
	socket=$(sed -n 's/^socket  *//p' <<<"$settings")
	own mysql "$datadir" "${socket%/*}"
	((EUID != 0)) || exec gosu mysql "$0" "$@"
	[[ -d $datadir/mysql ]] || initialise "$@"
fi
exec "$@"
