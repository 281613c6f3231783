package mysqlfamily

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// rollBackOrphans rolls back the prepared XA transactions that ended tests
// left, which outlive their sessions and keep their locks. The database name
// must have no sessions. The server does not say who began a transaction. So on
// an existing server none is touched, and on a shared one only those that
// cannot belong to a running test.
func (a *admin) rollBackOrphans(ctx context.Context, s session, name string) error {
	if a.server.Existing {
		return nil
	}
	prepared, err := s.query(ctx, "XA RECOVER")
	if err != nil || len(prepared) == 0 {
		return err
	}
	others, err := a.othersAreLeased(ctx, name)
	if err != nil {
		return err
	}
	if others && (len(prepared) > 1 || !isServerError(checkUnlocked(ctx, s, name), errLockWaitTimeout)) {
		return nil
	}
	for _, row := range prepared {
		format, id := row[0], row[3]
		global, err := strconv.Atoi(row[1])
		if err != nil || global > len(id) {
			return fmt.Errorf("XA RECOVER gave the row %q", row)
		}
		// The server refuses if a session still holds the transaction, or if another
		// process has rolled it back.
		if err := s.exec(ctx, fmt.Sprintf("XA ROLLBACK X'%x', X'%x', %s", id[:global], id[global:], format)); err != nil && !isServerError(err) {
			return err
		}
	}
	return nil
}

// othersAreLeased reports whether a test may be using a database besides name.
// It needs a second session, so on an existing server it could deadlock the
// pool.
func (a *admin) othersAreLeased(ctx context.Context, name string) (bool, error) {
	entries, err := a.Ledger().Entries(ctx)
	if err != nil {
		return true, err
	}
	for _, e := range entries {
		if e.Name == name || e.State != inventory.Leased && e.State != inventory.Building {
			continue
		}
		if alive, err := a.Alive(ctx, e.Owner); alive {
			return true, err
		}
	}
	return false, nil
}

// checkUnlocked fails if a transaction holds a lock on one of the database's tables.
func checkUnlocked(ctx context.Context, s session, name string) error {
	tables, err := s.query(ctx, "SHOW FULL TABLES FROM "+ident(name)+" WHERE Table_type <> 'VIEW'")
	if err != nil || len(tables) == 0 {
		return err
	}
	var locks []string
	for _, row := range tables {
		locks = append(locks, ident(name, row[0])+" WRITE")
	}
	// InnoDB takes its own table locks only outside autocommit.
	return s.execNoWait(ctx, "SET autocommit = 0", "LOCK TABLES "+strings.Join(locks, ", "), "UNLOCK TABLES")
}
