#!/bin/bash
# shellcheck source=../entrypoint.sh
. /usr/local/lib/entrypoint.sh

[[ $1 != -* ]] || set -- mongod "$@"
[[ $1 == mongod ]] || exec "$@"
own mongodb /data/db /data/configdb
((EUID != 0)) || exec gosu mongodb "$0" "$@"
[[ -z ${!MONGO_INITDB_*}$(ls -A /docker-entrypoint-initdb.d) ]] ||
	fail "the stand-in image takes neither MONGO_INITDB variables nor an init folder"
[[ " $*" == *" --bind_ip"* ]] || set -- "$@" --bind_ip_all
exec "$@"
