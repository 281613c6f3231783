# system.parts must not lock the ledger a second time: on an old server, a
# DROP PARTITION that arrives between the two locks deadlocks it for good.
sql "SELECT name, state, run, stamp, ifNull(size, 0), concat('zukhruf1_', owner) IN (SELECT query_id FROM system.processes)
	FROM $entries AS entries
	ANY LEFT JOIN (SELECT database AS name, sum(bytes_on_disk) AS size FROM system.parts
		WHERE active AND database != '$ledger' GROUP BY database) AS sizes USING name
	WHERE name != ''"
