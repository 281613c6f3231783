// Package ledger is the list that a shared or existing server keeps of the
// databases that we made on it. An entry is written before its database is
// created and removed after it is dropped, and nothing without an entry is ever
// touched. Processes agree through the ledger alone, so any of them may die at
// any step. docs/architecture.md draws the states of an entry.
package ledger

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// NamePrefix starts the name of every database that we make. Its digit is the
// version of the ledger and of templates. Each version has a ledger of its own,
// so none touches what another wrote.
const NamePrefix = "zukhruf1_"

// DatabaseName names the database that holds user's ledger. Each user of an
// existing server has one, since none may be able to drop another's databases.
func DatabaseName(user string) string {
	return fmt.Sprintf("%sledger_%.4x", NamePrefix, sha256.Sum256([]byte(user)))
}

// Entry is a ledger's claim on one database, or a memo that has none.
type Entry struct {
	ID       string // unique; at most 100 bytes. For all but templates and memos it is Name
	Name     string // the database, or "" for a memo
	State    inventory.State
	Template string // the name of the template that it is made from
	Owner    string // the id of the admin session that last worked on it
	Run      string // the run that it ends with, or ""
	Stamp    int64  // when it last changed or was used, in Unix microseconds
	Bytes    int64  // a template's size
	Note     string // text of any length
}

// Ledger stores entries on their server. Where the server has templates, Add and
// Swap must be atomic across processes.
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
