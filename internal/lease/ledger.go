package lease

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/inventory"
)

// NamePrefix starts the name of every database that we make. Its digit is the
// version of the ledger and of templates. Each version has a ledger of its own,
// so none touches what another wrote.
const NamePrefix = "zukhruf1_"

// LedgerName names the database that holds user's ledger. Each user of an
// existing server has one, since none may be able to drop another's databases.
func LedgerName(user string) string {
	return fmt.Sprintf("%sledger_%.4x", NamePrefix, sha256.Sum256([]byte(user)))
}

// Entry is a ledger's claim on one database.
type Entry struct {
	ID       string // unique; at most 100 bytes. For all but templates it is Name
	Name     string // the database, or "" if the entry has none
	State    inventory.State
	Template string // the name of the template that it is made from
	Owner    string // the [Server.Owner] that last worked on it
	Run      string // the run that it ends with, or ""
	Stamp    int64  // when it last changed or was used, in Unix microseconds
	Bytes    int64  // a template's size
	Note     string // text of any length
}

// Ledger stores entries on their server. Add and Swap must be atomic across
// processes if the [Admin] is a [Cloner].
type Ledger interface {
	// Entries returns all entries, in any order.
	Entries(ctx context.Context) ([]Entry, error)
	// Add stores e, and reports false if its ID is taken.
	Add(ctx context.Context, e Entry) (bool, error)
	// Swap replaces the entry that has old's ID, Name, State and Owner with next,
	// which has the same ID and Name. It reports false if there is none.
	Swap(ctx context.Context, old, next Entry) (bool, error)
	// Remove deletes the entry that has e's ID and Name, if there is one.
	Remove(ctx context.Context, e Entry) error
}

// SQLLedger is a [Ledger] in a table that the dialect has made, with these
// columns, none of them null:
//
//	id                                 varchar(100) primary key
//	name, state, template, owner, run  varchar(64)
//	stamp, bytes                       bigint
//	note                               text
type SQLLedger struct {
	DB    *sql.DB
	Table string // as SQL spells it
	// Parameter is what precedes a parameter's number, such as "$" or "@p". If it
	// is empty, parameters are question marks.
	Parameter string
}

const ledgerColumns = "id, name, state, template, owner, run, stamp, bytes, note"

// Entries implements [Ledger].
func (l SQLLedger) Entries(ctx context.Context) ([]Entry, error) {
	rows, err := l.DB.QueryContext(ctx, "SELECT "+ledgerColumns+" FROM "+l.Table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var entries []Entry
	for rows.Next() {
		var e Entry
		if err := rows.Scan(&e.ID, &e.Name, &e.State, &e.Template, &e.Owner, &e.Run, &e.Stamp, &e.Bytes, &e.Note); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, rows.Err()
}

// Add implements [Ledger].
func (l SQLLedger) Add(ctx context.Context, e Entry) (bool, error) {
	insert := func() (bool, error) {
		return l.change(ctx, "INSERT INTO "+l.Table+" ("+ledgerColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
			e.ID, e.Name, string(e.State), e.Template, e.Owner, e.Run, e.Stamp, e.Bytes, e.Note)
	}
	// Each driver spells a duplicate key differently, so look for the rival. It
	// may have come and gone, which the next attempt shows.
	for attempt := 1; ; attempt++ {
		_, err := insert()
		if err == nil {
			return true, nil
		}
		entries, listErr := l.Entries(ctx)
		if i := slices.IndexFunc(entries, func(rival Entry) bool { return rival.ID == e.ID }); i >= 0 {
			return entries[i] == e, nil
		}
		if listErr != nil || attempt == 4 {
			return false, err
		}
	}
}

// Swap implements [Ledger].
func (l SQLLedger) Swap(ctx context.Context, old, next Entry) (bool, error) {
	return l.change(ctx, "UPDATE "+l.Table+" SET state = ?, template = ?, owner = ?, run = ?, stamp = ?, bytes = ?, note = ?"+
		" WHERE id = ? AND name = ? AND state = ? AND owner = ?",
		string(next.State), next.Template, next.Owner, next.Run, next.Stamp, next.Bytes, next.Note,
		old.ID, old.Name, string(old.State), old.Owner)
}

// Remove implements [Ledger].
func (l SQLLedger) Remove(ctx context.Context, e Entry) error {
	_, err := l.change(ctx, "DELETE FROM "+l.Table+" WHERE id = ? AND name = ?", e.ID, e.Name)
	return err
}

func (l SQLLedger) change(ctx context.Context, statement string, args ...any) (bool, error) {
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
