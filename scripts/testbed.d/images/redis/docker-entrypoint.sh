#!/bin/sh
set -e

name=$STAND_IN_FOR
case $1 in
"" | -* | *.conf) set -- "$name-server" "$@" ;;
esac
# The official images build the server with protected mode off.
[ "$1" != "$name-server" ] || set -- "$@" --protected-mode no
if [ "$1" = "$name-server" ] && [ "$(id -u)" = 0 ]; then
	chown -R "$name" .
	set -- gosu "$name" "$@"
fi
umask 0077
[ ! -x /usr/bin/tini ] || set -- tini -s -- "$@"
exec "$@"
