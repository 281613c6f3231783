#!/bin/bash
# shellcheck source=../entrypoint.sh
. /usr/local/lib/entrypoint.sh

[[ $1 == rabbitmq* ]] || exec "$@"
[[ $1 != rabbitmq-server ]] || own rabbitmq /var/lib/rabbitmq
((EUID != 0)) || exec gosu rabbitmq "$0" "$@"
exec "$@"
