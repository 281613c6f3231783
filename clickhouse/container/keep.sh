sql "INSERT INTO $ledger.entries SELECT id, name, 'kept', template, owner, run, stamp, bytes, note, version + 1
	FROM $entries WHERE run = '$1' AND name = '$2' AND state = 'leased'"
