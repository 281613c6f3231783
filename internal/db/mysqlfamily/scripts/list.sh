sql -e "SELECT name, state, run, stamp, COALESCE(size, 0), $owner_lives
  FROM $ledger LEFT JOIN (
    SELECT CAST(table_schema AS BINARY) AS db, SUM(data_length + index_length) AS size FROM information_schema.tables
    WHERE table_schema LIKE '$prefix%' GROUP BY 1) sizes ON db = name
  WHERE name <> ''"
