set -e
sql() {
	clickhouse-client --host 127.0.0.1 --user "$CLICKHOUSE_USER" --password "$CLICKHOUSE_PASSWORD" --multiquery --query "$1" </dev/null
}
ledger=zukhruf1_ledger_$(printf %s "$CLICKHOUSE_USER" | sha256sum | cut -c1-8)
made=$(sql "SELECT count() FROM system.tables WHERE database = '$ledger' AND name = 'entries'") || exit "$locked_out"
[ "$made" = 1 ] || exit 0
entries="(SELECT * FROM $ledger.entries ORDER BY version DESC LIMIT 1 BY id)"
