set -e
# On a local server, the option files would lead the client to the user's own server.
sql() { "$client" ${ZUKHRUF_ROOT:+--no-defaults} --user=root --batch --raw --skip-column-names --default-character-set=utf8mb4 \
  --init-command="SET sql_mode = '', autocommit = 1, lock_wait_timeout = 10, innodb_lock_wait_timeout = 10" "$@"; }
ledger=$(sql -e "SELECT CONCAT(table_schema, '.ledger') FROM information_schema.tables
  WHERE table_schema LIKE '${prefix}ledger%' AND table_name = 'ledger' LIMIT 1") || exit "$locked_out"
[ -n "$ledger" ] || exit 0
owner_lives="IS_USED_LOCK(CONCAT('$owner_lock', CONVERT(owner USING ascii))) IS NOT NULL"
