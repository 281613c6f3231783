package postgres

import (
	"strconv"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// inLedger is the start of a script that runs psql in the ledger's database.
// The script ends at once if there is no ledger yet. The image trusts logins on
// its Unix socket. psql's exit code 2, for a failed connection, becomes
// [inventory.LockedOutCode].
var inLedger = `export PGUSER="$POSTGRES_USER" PGDATABASE="$POSTGRES_DB" PGPASSWORD="$POSTGRES_PASSWORD"
export PGOPTIONS='-c client_min_messages=error -c statement_timeout=0 -c search_path=pg_catalog -c default_transaction_read_only=off -c role=none'
trap 'status=$?; [ $status != 2 ] || exit ` + strconv.Itoa(inventory.LockedOutCode) + `' EXIT
psql -XAtq -F '	' -v ON_ERROR_STOP=1 -v run="$1" -v second="$2" <<'SQL'
SELECT '` + ledger.NamePrefix + `ledger_' || left(encode(sha256(convert_to(session_user, 'UTF8')), 'hex'), 8) AS ledger \gset
SELECT EXISTS (SELECT FROM pg_database WHERE datname = :'ledger') AS found \gset
\if :found
\connect :ledger
SELECT to_regclass('zukhruf.ledger') IS NOT NULL AS found \gset
\endif
\if :found
\else
\quit
\endif
`

// ownerLives is an SQL expression: 1 for an entry whose owner is alive, and
// otherwise 0.
const ownerLives = `(owner <> '' AND ('x0' || left(owner, 15))::bit(64)::bigint IN (` + liveOwners + `))::int`

// scripts run in a shared server's container. Reap ends sessions and polls
// until they are gone, because DROP DATABASE would wait for them in steps of
// 100 ms.
var scripts = inventory.Scripts{
	Keep: inLedger + "UPDATE zukhruf.ledger SET state = 'kept' WHERE run = :'run' AND name = :'second' AND state = 'leased';\nSQL",
	Reap: "export PINS=\"" + adminSettingsAndRole + ";" + selectDropBlockers + "\"\n" + inLedger + `SELECT set_config('zukhruf.run', :'run', false) AS run, set_config('zukhruf.spared', :'second', false) AS spared \gset
DO $$ BEGIN FOR attempt IN 1..2500 LOOP
	PERFORM pg_stat_clear_snapshot();
	PERFORM pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '` + sessionPrefix + `' || current_setting('zukhruf.run')
		OR datname IN (SELECT name FROM zukhruf.ledger WHERE run = current_setting('zukhruf.run') AND state <> current_setting('zukhruf.spared'));
	EXIT WHEN NOT FOUND;
	PERFORM pg_sleep(0.002);
END LOOP; END $$;
CREATE TEMPORARY VIEW doomed AS SELECT * FROM zukhruf.ledger WHERE run = :'run' AND state <> :'second';
SELECT format('ALTER DATABASE %I IS_TEMPLATE false ALLOW_CONNECTIONS true', datname) FROM doomed JOIN pg_database d ON datname = name
WHERE datistemplate OR datname IN (SELECT database FROM pg_prepared_xacts) OR d.oid IN (SELECT subdbid FROM pg_subscription) \gexec
SELECT coalesce(string_agg(name, ' '), '') AS pinned FROM doomed JOIN pg_database d ON datname = name
WHERE datname IN (SELECT database FROM pg_prepared_xacts) OR d.oid IN (SELECT subdbid FROM pg_subscription) \gset
\setenv PINNED :pinned
\! for name in $PINNED; do printf '%s \\gexec\n' "$PINS" | psql -Xq -d "$name"; done
SELECT format('DROP DATABASE IF EXISTS %I WITH (FORCE)', name) FROM doomed WHERE name <> '' \gexec
DELETE FROM doomed;
SELECT name, state, run, stamp, bytes, ` + ownerLives + `, template FROM zukhruf.ledger WHERE name <> '';
SQL`,
	Discard: inLedger + `UPDATE zukhruf.ledger SET state = 'used', owner = '', run = :'run' WHERE name || '@' || stamp IN (:second);
SQL`,
	// Asking for the size of a database that has just been dropped is an error, which the block ignores.
	List: inLedger + `DO $$ DECLARE d record; sizes jsonb := '{}'; BEGIN
	FOR d IN SELECT p.oid, datname FROM pg_database p JOIN zukhruf.ledger ON datname = name LOOP BEGIN
		sizes := sizes || jsonb_build_object(d.datname, pg_database_size(d.oid));
	EXCEPTION WHEN undefined_object THEN NULL; END; END LOOP;
	PERFORM set_config('zukhruf.sizes', sizes::text, false);
END $$;
SELECT name, state, run, stamp, coalesce(current_setting('zukhruf.sizes')::jsonb ->> name, '0'),
	` + ownerLives + `
FROM zukhruf.ledger WHERE name <> '' ORDER BY stamp;
SQL`,
}
