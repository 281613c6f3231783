# Does for a local server what the official image's entrypoint does: it initialises
# the data folder if that is empty, and becomes the server $0, with the given flags.
set -e

# The first of these locales that the machine has. With none, text is still UTF-8.
for language in $ZUKHRUF_LANGUAGE C; do
	LANG=$(locale -a 2>/dev/null | grep -Ei "^$language\.utf-?8\$" | head -n 1)
	[ -z "$LANG" ] || break
done
if [ -n "$LANG" ]; then text=; else LANG=C text='--locale=C --encoding=UTF8'; fi
export LANG # on macOS, the server does not start without it

if [ ! -e "$PGDATA/PG_VERSION" ]; then
	printf '%s\n' "$POSTGRES_PASSWORD" >password
	# Only the server's user can reach its Unix socket. The arguments are shell words, as in the image.
	eval 'initdb --username="$POSTGRES_USER" --pwfile=password --auth-local=trust --auth-host=scram-sha-256' "$text $POSTGRES_INITDB_ARGS"
	rm password
	if [ -n "$ZUKHRUF_CREATE" ]; then
		printf '%s\n' "$ZUKHRUF_CREATE" | "$0" --single -j -F -c exit_on_error=on postgres >/dev/null
	fi
fi

set -- "$@" -c data_directory="$PGDATA" -c listen_addresses=127.0.0.1 -c port="$PGPORT"
if [ "$OS" != Windows_NT ]; then
	exec "$0" "$@" -c unix_socket_directories="\"$PGHOST\""
fi
# On Windows only pg_ctl can start the server for an administrator, by giving up that role.
pg_ctl start --no-wait -o "$(printf '"%s" ' "$@")"
while sleep 2 && pg_ctl status >/dev/null; do :; done
