package postgres

import (
	"context"
	"fmt"
	"strconv"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

func (a *admin) Ledger() ledger.Ledger {
	return sqldb.Ledger{DB: a.db, Table: "zukhruf.ledger", Parameter: "$"}
}

func createLedgerDatabase(ctx context.Context, s sqldb.Server, name string) error {
	conn, err := dial(ctx, s, s.Login.Name)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "CREATE DATABASE "+ident(name)+" TEMPLATE template0")
	if c := code(err); err != nil && c != duplicateDatabase && c != uniqueViolation {
		return fmt.Errorf("creating the database %s, which lists those made for tests: %w", name, err)
	}
	return nil
}

// createLedger creates the ledger's table, but only in a database that is empty
// and that the user owns.
const createLedger = `
SELECT pg_advisory_xact_lock(0, 0);
DO $$ BEGIN
	IF to_regclass('zukhruf.ledger') IS NOT NULL THEN RETURN; END IF;
	IF EXISTS (SELECT FROM pg_class WHERE oid >= 16384) OR
		NOT (SELECT pg_has_role(datdba, 'MEMBER') FROM pg_database WHERE datname = current_database()) THEN
		RAISE 'it is somebody else''s, and was left alone';
	END IF;
	CREATE SCHEMA zukhruf;
	CREATE TABLE zukhruf.ledger (
		id text PRIMARY KEY, name text NOT NULL, state text NOT NULL, template text NOT NULL, owner text NOT NULL,
		run text NOT NULL, stamp bigint NOT NULL, bytes bigint NOT NULL, note text NOT NULL);
END $$`

// openLedger reads what admin needs to know of the server, and creates the ledger if it is missing.
func (a *admin) openLedger(ctx context.Context, name string) error {
	var exists, hasRoutines, replaysLog, isFirstUser bool
	// pg_stat_statements and auto_explain start no workers. If the user may not
	// read shared_preload_libraries, assume that some library does.
	err := a.db.QueryRowContext(ctx, `SELECT current_setting('server_version_num')::int / 10000,
		current_setting('wal_level') = 'logical' OR current_setting('max_prepared_transactions') <> '0',
		CASE WHEN pg_has_role('pg_read_all_settings', 'USAGE')
			THEN current_setting('shared_preload_libraries') !~ '^([\s,"]|pg_stat_statements|auto_explain)*$' ELSE true END,
		current_setting('restart_after_crash')::bool OR current_setting('archive_mode') <> 'off',
		current_user = pg_get_userbyid(10),
		to_regclass('zukhruf.ledger') IS NOT NULL,
		to_regnamespace('`+recycleSchema+`') IS NOT NULL`).Scan(&a.version, &a.hasSlotsOr2PC, &a.closesSpares, &replaysLog, &isFirstUser, &exists, &hasRoutines)
	// Recycling is not in the write-ahead log, and a library may keep data that it
	// does not know of. It writes to catalogs, so each new version must be tested first.
	a.recycles = !a.server.Existing && !replaysLog && !a.closesSpares && isFirstUser && a.version >= 15 && a.version <= 18
	switch {
	case err != nil || exists:
	case a.server.Existing:
		err = a.exec(ctx, createLedger)
	default:
		err = a.copyImage(ctx)
	}
	if err == nil && a.recycles && !hasRoutines {
		err = a.installRecycling(ctx)
	}
	if err != nil {
		return fmt.Errorf("database %s: %w", name, err)
	}
	return nil
}

// lockKey returns the key of an owner's advisory lock: the first 15 hex digits
// of its id, which fit a positive bigint.
func lockKey(owner string) (int64, error) {
	return strconv.ParseInt(fmt.Sprintf("%.15s", owner), 16, 64)
}

// liveOwners selects the lock keys of the owners that are alive.
const liveOwners = `SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1`

func (a *admin) Alive(ctx context.Context, owner string) (alive bool, err error) {
	key, err := lockKey(owner)
	if err == nil {
		err = a.db.QueryRowContext(ctx, "SELECT $1 IN ("+liveOwners+")", key).Scan(&alive)
	}
	return alive, err
}
