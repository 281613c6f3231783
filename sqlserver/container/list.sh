sql "SELECT e.name, e.state, e.run, e.stamp,
		(SELECT ISNULL(SUM(CAST(size AS bigint)), 0) * 8192 FROM sys.master_files WHERE database_id = DB_ID(e.name)),
		$owner_lives
	FROM $ledger AS e WHERE e.name <> ''"
