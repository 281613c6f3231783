set -e
PATH=$PATH:/opt/mssql-tools18/bin:/opt/mssql-tools/bin
# Azure SQL Edge on ARM has no sqlcmd. There, a dead run's databases go with the server.
command -v sqlcmd >/dev/null || exit 0
ledger=zukhruf1_ledger_$(printf sa | sha256sum | cut -c1-8).dbo.entries
batch=$(mktemp)
trap 'rm -f "$batch"' EXIT
# sql runs a batch if there is a ledger.
sql() {
	printf "SET NOCOUNT ON; IF OBJECT_ID('%s') IS NOT NULL EXEC (N'%s')\nGO\n" "$ledger" "$(printf %s "$1" | sed "s/'/''/g")" >"$batch"
	SQLCMDPASSWORD=$MSSQL_SA_PASSWORD sqlcmd -S "127.0.0.1,${MSSQL_TCP_PORT:-1433}" -U sa -C -I -b -x -h -1 -W -s "$(printf '\t')" -i "$batch"
}
sql "DECLARE @nothing int" || exit "$locked_out"
owner_lives="1 - APPLOCK_TEST('public', 'zukhruf1_' + e.owner, 'Shared', 'Session')"
