package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
)

func (a *admin) Seal(ctx context.Context, template string) (bytes int64, err error) {
	if err := a.finishTemplate(ctx, template); err != nil {
		return 0, err
	}
	if err := a.shutOut(ctx, template); err != nil {
		return 0, err
	}
	if err := a.endSessionsAndWait(ctx, template); err != nil {
		return 0, err
	}
	if a.recycles {
		// It may have started as a clone. If this fails, recycling notices the changed files.
		_ = a.exec(ctx, "SELECT "+recycleSchema+".undo_backdating(oid) FROM pg_database WHERE datname = $1", template)
	}
	err = a.db.QueryRowContext(ctx, "SELECT pg_database_size($1::name)", template).Scan(&bytes)
	return bytes, err
}

// finishTemplate checks and compacts a template, while it still allows
// connections.
func (a *admin) finishTemplate(ctx context.Context, template string) error {
	// A transaction that the schema's code left open may hold a lock on a catalog,
	// and would block compact forever. If a session does not end, Seal reports it.
	_ = a.endSessionsAndWait(ctx, template)
	conn, err := dialWritable(ctx, a.server, template)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := checkCopyable(ctx, conn); err != nil || a.server.Existing {
		return err
	}
	if err := a.copyChangesToFirstDatabase(ctx, template); err != nil {
		return err
	}
	return a.compact(ctx, conn, template)
}

// checkCopyable fails if the schema has made something that would not work in a
// clone.
func checkCopyable(ctx context.Context, conn *pgx.Conn) error {
	var tied []string
	var hasCron bool
	err := conn.QueryRow(ctx, `SELECT ARRAY(
		SELECT 'the replication slot ' || slot_name FROM pg_replication_slots WHERE database = current_database()
		UNION ALL SELECT 'the subscription ' || subname FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database()
		UNION ALL SELECT 'the prepared transaction ' || gid FROM pg_prepared_xacts WHERE database = current_database()),
		EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron')`).Scan(&tied, &hasCron)
	if err == nil && hasCron { // from the image's init scripts; its launcher serves only the first database
		var jobs []string
		err = conn.QueryRow(ctx, "SELECT ARRAY(SELECT 'a pg_cron job' FROM cron.job LIMIT 1)").Scan(&jobs)
		tied = append(tied, jobs...)
	}
	if err == nil && len(tied) > 0 {
		return fmt.Errorf("it has %s, so %w", strings.Join(tied, " and "), lease.ErrNeedsStart)
	}
	return err
}

// compact makes a template quick to copy and its clones quick to use. It leaves
// the schema's own tables alone, whose statistics decide query plans.
func (a *admin) compact(ctx context.Context, conn *pgx.Conn, template string) error {
	if _, err := conn.Exec(ctx, skipSharedCatalogs+"; CHECKPOINT"); err != nil {
		return err
	}
	var catalogs string
	if err := conn.QueryRow(ctx, catalogsToCompact).Scan(&catalogs); err != nil {
		return err
	}
	// A rewrite freezes rows, so that reading them dirties no page, and leaves no
	// free-space or visibility map to copy.
	if catalogs != "" {
		if _, err := conn.Exec(ctx, "VACUUM FULL "+catalogs); err != nil {
			return err
		}
	}
	if _, err := conn.Exec(ctx, setHintBits); err != nil {
		return err
	}
	// A session reports its counters when it ends, so it cannot reset its own.
	if err := conn.Close(ctx); err != nil {
		return err
	}
	if err := a.endSessionsAndWait(ctx, template); err != nil {
		return err
	}
	// One more session also rewrites pg_internal.init, the file from which sessions
	// in the clones load their catalog caches.
	last, err := dialWritable(ctx, a.server, template)
	if err != nil {
		return err
	}
	defer last.Close(ctx)
	// Autovacuum acts on these counters. Unless they are reset, it analyzes the
	// template within a minute, and later clones get different statistics from
	// earlier ones.
	_, err = last.Exec(ctx, "SELECT pg_stat_reset()")
	return err
}

// skipSharedCatalogs leaves the autovacuum of the shared catalogs to other databases.
// It would write their statistics into the template, whose files must not change.
const skipSharedCatalogs = `UPDATE pg_class SET reloptions = '{autovacuum_enabled=false}' WHERE relisshared AND relkind = 'r' AND reloptions IS NULL`

// changedTable is a condition on pg_class, after a checkpoint. It leaves out the
// tables that are still as they were in an earlier template: see recycle.sql.
const changedTable = `NOT relisshared AND EXISTS (SELECT FROM pg_stat_file(pg_relation_filepath(oid), true) WHERE size > 0 AND modification > '2001-01-01')`

const catalogsToCompact = `SELECT coalesce(string_agg(oid::regclass::text, ', '), '') FROM pg_class WHERE relkind = 'r' AND oid < 16384 AND ` + changedTable

// setHintBits reads every table. The first read of a row marks it as committed,
// which would otherwise change the table's file in each clone. Unlike a vacuum,
// this leaves the planner's statistics as they are.
const setHintBits = `DO $$ DECLARE relation regclass; BEGIN
	SET enable_indexscan = off; SET enable_bitmapscan = off; SET max_parallel_workers_per_gather = 0; SET jit = off;
	CHECKPOINT;
	FOR relation IN SELECT oid FROM pg_class
		WHERE relkind IN ('r', 'm', 't') AND relpersistence <> 't' AND relispopulated AND ` + changedTable + `
	LOOP
		EXECUTE format('SELECT count(*) FROM ONLY %s', relation);
		COMMIT; -- a large schema's locks would not all fit the lock table
	END LOOP;
END $$`
