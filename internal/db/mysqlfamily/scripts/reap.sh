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
# Drops the databases, waiting $1 seconds for a lock, and lists what is left.
drop() {
  patience="SET lock_wait_timeout = $1, innodb_lock_wait_timeout = $1, foreign_key_checks = 0;"
  evictions=$(for name in $names; do eviction "$name"; done | sql) || return
  # A session may have ended by now, and a database may never have been made.
  printf '%s\n' "$patience" "$evictions" | sql --force >/dev/null 2>&1 || true
  {
    echo "$patience"
    for name in $names; do echo "DROP DATABASE IF EXISTS $name; DELETE FROM $ledger WHERE $doomed AND name = '$name';"; done
    echo "DELETE FROM $ledger WHERE $doomed;"
    echo "SELECT name, state, run, stamp, bytes, $owner_lives, template FROM $ledger WHERE name <> '';"
  } | sql
}
# Prints a statement that ends each prepared XA transaction.
rollbacks() {
  if [ "$client" = mariadb ]; then
    sql -e "XA RECOVER FORMAT = 'SQL'" | while read -r _ _ _ xid; do echo "XA ROLLBACK $xid;"; done
  else
    sql -e "XA RECOVER CONVERT XID" | while read -r format length _ hex; do
      global=$(printf "%.$((2 * length))s" "${hex#0x}")
      echo "XA ROLLBACK X'$global', X'${hex#0x"$global"}', $format;"
    done
  fi
}
# Such a transaction keeps its locks after its session, and the server does not
# say whose it is. It is ended if it is the only one and a drop has waited for
# a lock, or if no live test can own it.
for _ in 1 2 3; do
  [ -n "$names" ] && [ -n "$(rollbacks)" ] || break
  failure=$(drop 1 2>&1) && names= && break
  case $failure in *"ERROR 1205"*) ;; *) break ;; esac
  prepared=$(rollbacks)
  others=$(sql -e "SELECT COUNT(*) FROM $ledger WHERE NOT ($doomed) AND state IN ('leased', 'building')
    AND $owner_lives")
  if [ "$others" = 0 ] || [ "$(echo "$prepared" | wc -l)" = 1 ]; then
    echo "$prepared" | sql --force >/dev/null 2>&1 || true
  fi
done
drop 10
