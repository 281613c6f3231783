#!/bin/bash
# shellcheck source=../entrypoint.sh
. /usr/local/lib/entrypoint.sh

run_sql() {
	PGHOST='' PGHOSTADDR='' psql -v ON_ERROR_STOP=1 --no-password --no-psqlrc \
		--username "$POSTGRES_USER" --dbname "$POSTGRES_DB" "$@"
}

refuse_old_layout() {
	local old=/var/lib/postgresql/data
	if [[ $PGDATA == /var/lib/postgresql/$PG_MAJOR/docker ]] &&
		{ [[ -s $old/PG_VERSION ]] || grep -q " $old " /proc/self/mountinfo; }; then
		fail "in 18+, the data is in $PGDATA, but there is data or a mount at $old; mount /var/lib/postgresql instead"
	fi
}

initialise() {
	[[ -n $POSTGRES_PASSWORD || $POSTGRES_HOST_AUTH_METHOD == trust ]] ||
		fail "Database is uninitialized and superuser password is not specified. Set POSTGRES_PASSWORD."
	eval "initdb --username=\"\$POSTGRES_USER\" --pwfile=<(printf '%s\n' \"\$POSTGRES_PASSWORD\") \
		\${POSTGRES_INITDB_WALDIR:+--waldir \"\$POSTGRES_INITDB_WALDIR\"} $POSTGRES_INITDB_ARGS"
	local method=${POSTGRES_HOST_AUTH_METHOD:-$(postgres -C password_encryption "$@")}
	printf '\nhost all all all %s\n' "$method" >>"$PGDATA/pg_hba.conf"

	local -x PGPASSWORD=${PGPASSWORD:-$POSTGRES_PASSWORD} PGUSER=${PGUSER:-$POSTGRES_USER}
	pg_ctl --wait start --options "$(printf '%q ' "$@" -c listen_addresses= -p "${PGPORT:-5432}")"
	run_sql --dbname postgres --set name="$POSTGRES_DB" <<'SQL'
SELECT format('CREATE DATABASE %I', :'name') WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'name') \gexec
SQL
	run_init_folder
	pg_ctl --wait stop --mode fast
	printf '\nPostgreSQL init process complete; ready for start up.\n\n'
}

[[ $1 != -* ]] || set -- postgres "$@"
if [[ $1 == postgres ]] && ! asks_for_help "$@"; then
	read_secret_files POSTGRES_{PASSWORD,USER,DB,INITDB_ARGS}
	export POSTGRES_USER=${POSTGRES_USER:-postgres}
	export POSTGRES_DB=${POSTGRES_DB:-$POSTGRES_USER}
	own postgres "$PGDATA" /var/run/postgresql ${POSTGRES_INITDB_WALDIR:+"$POSTGRES_INITDB_WALDIR"}
	chmod 700 "$PGDATA" || true
	((EUID != 0)) || exec gosu postgres "$0" "$@"
	if [[ -s $PGDATA/PG_VERSION ]]; then
		printf '\nPostgreSQL Database directory appears to contain a database; Skipping initialization\n\n'
	else
		refuse_old_layout
		initialise "${@:2}"
	fi
fi
exec "$@"
