#!/bin/sh
set -e

if [ "$(id -u)" = 0 ]; then
	chown -R seaweed:seaweed /data
	exec gosu seaweed "$0" "$@"
fi
export GODEBUG="${GODEBUG:+$GODEBUG,}fips140=on"
[ "$1" = server ] || exec weed "$@"
shift
# A later flag overrides an earlier one, so these are only defaults.
exec weed -logtostderr=true server -dir=/data -volume.max=0 -master.volumeSizeLimitMB=1024 "$@"
