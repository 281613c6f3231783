case $1$2 in *[!A-Za-z0-9_-]*) echo "not a run: $1" >&2; exit 2 ;; esac
doomed="run = '$1' AND state <> '$2'"
names=$(sql -e "SELECT name FROM $ledger WHERE $doomed AND name LIKE '$prefix%'")
# Prints the statements that shut everyone out of the database $1.
eviction() {
  printf '%s\n' "DO GET_LOCK('$1', 30); SET @logins = CONCAT('$prefix', LEFT(SHA2('$1', 256), $hash_digits), '%');
    SELECT CONCAT('DROP USER IF EXISTS ', QUOTE(user), ';') FROM mysql.user WHERE CAST(user AS BINARY) LIKE @logins;
    SELECT CONCAT('REVOKE ', what, ' ON ', target, ' FROM ', QUOTE(user), IF(host = '', '', CONCAT('@', QUOTE(host))), ';') FROM (
      SELECT user, host, CAST(CONCAT('\`', db, '\`.*') AS BINARY) AS target FROM mysql.db WHERE REPLACE(db, '\\\\', '') = '$1'
      UNION SELECT user, host, CAST(CONCAT('$1.\`', REPLACE(table_name, '\`', '\`\`'), '\`') AS BINARY) FROM mysql.tables_priv WHERE db = '$1'
      UNION SELECT user, host, CAST(CONCAT(routine_type, ' $1.\`', REPLACE(routine_name, '\`', '\`\`'), '\`') AS BINARY) FROM mysql.procs_priv WHERE db = '$1'
    ) grants, (SELECT 'ALL' AS what UNION SELECT 'GRANT OPTION') kinds WHERE CAST(user AS BINARY) NOT LIKE @logins;
    SELECT CONCAT('KILL ', id, ';') FROM information_schema.processlist WHERE db = '$1' OR CAST(user AS BINARY) LIKE @logins;
    SELECT '/*!80022 ALTER DATABASE $1 READ ONLY = 0 */;';"
}
evictions=$(for name in $names; do eviction "$name"; done | sql)
# A session may have ended by now, and a database may never have been made.
printf '%s\n' "$evictions" | sql --force 2>/dev/null || true
{
  echo "SET foreign_key_checks = 0;"
  for name in $names; do echo "DROP DATABASE IF EXISTS $name; DELETE FROM $ledger WHERE $doomed AND name = '$name';"; done
  echo "DELETE FROM $ledger WHERE $doomed;"
} | sql
