package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// Ledger is a [ledger.Ledger] in a table that the dialect has made, with these
// columns, none of them null:
//
//	id                                 varchar(100) primary key
//	name, state, template, owner, run  varchar(64)
//	stamp, bytes                       bigint
//	note                               text
type Ledger struct {
	DB    *sql.DB
	Table string // quoted and qualified as it must appear in SQL
	// Parameter is what precedes a parameter's number, such as "$" or "@p". If it
	// is empty, parameters are question marks.
	Parameter string
}

const ledgerColumns = "id, name, state, template, owner, run, stamp, bytes, note"

// Entries implements [ledger.Ledger].
func (l Ledger) Entries(ctx context.Context) ([]ledger.Entry, error) {
	rows, err := l.DB.QueryContext(ctx, "SELECT "+ledgerColumns+" FROM "+l.Table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var entries []ledger.Entry
	for rows.Next() {
		var e ledger.Entry
		if err := rows.Scan(&e.ID, &e.Name, &e.State, &e.Template, &e.Owner, &e.Run, &e.Stamp, &e.Bytes, &e.Note); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, rows.Err()
}

// Add implements [ledger.Ledger].
func (l Ledger) Add(ctx context.Context, e ledger.Entry) (bool, error) {
	// Each driver reports a duplicate key differently, so after any error, look for
	// an entry with the same ID. If there is none, it may have been removed in the
	// meantime, so try again.
	for attempt := 1; ; attempt++ {
		_, err := l.change(ctx, "INSERT INTO "+l.Table+" ("+ledgerColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
			e.ID, e.Name, string(e.State), e.Template, e.Owner, e.Run, e.Stamp, e.Bytes, e.Note)
		if err == nil {
			return true, nil
		}
		entries, listErr := l.Entries(ctx)
		if i := slices.IndexFunc(entries, func(other ledger.Entry) bool { return other.ID == e.ID }); i >= 0 {
			return entries[i] == e, nil // if they are equal, our insert worked and its reply was lost
		}
		if listErr != nil || attempt == 4 {
			return false, err
		}
	}
}

// Swap implements [ledger.Ledger].
func (l Ledger) Swap(ctx context.Context, old, next ledger.Entry) (bool, error) {
	return l.change(ctx, "UPDATE "+l.Table+" SET state = ?, template = ?, owner = ?, run = ?, stamp = ?, bytes = ?, note = ?"+
		" WHERE id = ? AND name = ? AND state = ? AND owner = ?",
		string(next.State), next.Template, next.Owner, next.Run, next.Stamp, next.Bytes, next.Note,
		old.ID, old.Name, string(old.State), old.Owner)
}

// Remove implements [ledger.Ledger].
func (l Ledger) Remove(ctx context.Context, e ledger.Entry) error {
	_, err := l.change(ctx, "DELETE FROM "+l.Table+" WHERE id = ? AND name = ?", e.ID, e.Name)
	return err
}

// change runs a statement, and reports whether it changed a row.
func (l Ledger) change(ctx context.Context, statement string, args ...any) (bool, error) {
	if l.Parameter != "" {
		for i := range args {
			statement = strings.Replace(statement, "?", fmt.Sprint(l.Parameter, i+1), 1)
		}
	}
	result, err := l.DB.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}
