package clickhouse

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// tableLedger is a ledger in a table that is only appended to, because
// ClickHouse updates rows asynchronously. Each entry has a partition, in which
// the row with the highest version is current. Add and Swap are not atomic:
// only templates and spares would need that, and this dialect has neither.
type tableLedger struct {
	db    *sql.DB
	table string
}

func openLedger(ctx context.Context, db *sql.DB, database string) (tableLedger, error) {
	l := tableLedger{db, database + ".entries"}
	for _, statement := range []string{
		"CREATE DATABASE IF NOT EXISTS " + database,
		"CREATE TABLE IF NOT EXISTS " + l.table + ` (
			id String, name String, state String, template String, owner String, run String,
			stamp Int64, bytes Int64, note String, version Int64
		) ENGINE = MergeTree PARTITION BY id ORDER BY version SETTINGS old_parts_lifetime = 1`,
	} {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return l, fmt.Errorf("making the ledger: %w", err)
		}
	}
	return l, nil
}

func (l tableLedger) Entries(ctx context.Context) ([]ledger.Entry, error) {
	latest := "(SELECT * FROM " + l.table + " ORDER BY version DESC LIMIT 1 BY id)"
	return sqldb.Ledger{DB: l.db, Table: latest}.Entries(ctx)
}

// find returns the fields that Swap compares, and the entry's version. The
// version is 0 if there is no such entry.
func (l tableLedger) find(ctx context.Context, id string) (e ledger.Entry, version int64, err error) {
	err = l.db.QueryRowContext(ctx, "SELECT name, state, owner, version FROM "+l.table+" WHERE id = ? ORDER BY version DESC LIMIT 1", id).
		Scan(&e.Name, &e.State, &e.Owner, &version)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return e, version, err
}

// put appends a version of e. It uses INSERT … SELECT, because a server may
// buffer an INSERT that has VALUES.
func (l tableLedger) put(ctx context.Context, e ledger.Entry, version int64) (bool, error) {
	_, err := l.db.ExecContext(ctx, "INSERT INTO "+l.table+
		" SELECT ? AS id, ? AS name, ? AS state, ? AS template, ? AS owner, ? AS run, ? AS stamp, ? AS bytes, ? AS note, ? AS version",
		e.ID, e.Name, string(e.State), e.Template, e.Owner, e.Run, e.Stamp, e.Bytes, e.Note, version)
	return err == nil, err
}

func (l tableLedger) Add(ctx context.Context, e ledger.Entry) (bool, error) {
	if _, version, err := l.find(ctx, e.ID); err != nil || version > 0 {
		return false, err
	}
	return l.put(ctx, e, 1)
}

func (l tableLedger) Swap(ctx context.Context, old, next ledger.Entry) (bool, error) {
	found, version, err := l.find(ctx, old.ID)
	if err != nil || version == 0 || found.Name != old.Name || found.State != old.State || found.Owner != old.Owner {
		return false, err
	}
	return l.put(ctx, next, version+1)
}

// Remove ignores e.Name, because only a template's id can be used with several
// names.
func (l tableLedger) Remove(ctx context.Context, e ledger.Entry) error {
	_, err := l.db.ExecContext(ctx, "ALTER TABLE "+l.table+" DROP PARTITION ?", e.ID)
	return err
}
