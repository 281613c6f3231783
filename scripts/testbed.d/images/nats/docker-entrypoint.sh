#!/bin/sh
case $1 in
"" | -*) exec nats-server "$@" ;;
*) exec "$@" ;;
esac
