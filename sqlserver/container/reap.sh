case $1$2 in *[!0-9a-z]*) echo "not a run and a state: $*" >&2 && exit 2 ;; esac
doomed="FROM $ledger WHERE run = '$1' AND state <> '$2'"
# The server ends a statement when its client dies, but not at once.
sql "WHILE EXISTS (SELECT 1 FROM sys.dm_exec_sessions WHERE program_name = 'zukhruf $1' AND status = 'running')
	WAITFOR DELAY '00:00:00.050'"
names=$(sql "SELECT name $doomed AND name <> ''")
for name in $names; do
	named="DECLARE @name sysname = N'$name';"
	sql "$named $drop" || sql "$named $drop" || sql "$named $drop"
	sql "$named $unseal"
done
sql "DELETE $doomed"
sql "SELECT e.name, e.state, e.run, e.stamp, e.bytes, $owner_lives, e.template FROM $ledger AS e WHERE e.name <> ''"
