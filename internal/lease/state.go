package lease

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/inventory"
)

// A shared server has state that belongs to no database: roles, passwords,
// settings, other databases. A test can change it, and we cannot tell which test
// did, or whether a running one relies on the change. So nothing is undone.
// Each acquisition compares the state with what it should be, and if that
// differs, the server is retired and the acquisition moves to a new one.

// baselineID names the ledger's memo of the state that the server started with.
const baselineID = "baseline"

// spoiledError says that a shared server can give no more tests a fresh database.
type spoiledError struct{ cause error }

func (e spoiledError) Error() string { return e.cause.Error() }
func (e spoiledError) Unwrap() error { return e.cause }

// serverState is [Admin.ServerState], sorted and encoded for a ledger's note.
type serverState string

func (sh *shift) readState(ctx context.Context) (serverState, error) {
	items, err := sh.admin.ServerState(ctx)
	if err != nil {
		return "", fmt.Errorf("reading the server's roles and settings: %w", err)
	}
	slices.Sort(items)
	encoded, err := json.Marshal(items)
	return serverState(encoded), err
}

// loadBaseline sets sh.baseline. The first process on a server writes it, before
// any test has had a database there.
func (sh *shift) loadBaseline(ctx context.Context, v *view) error {
	for !sh.existing() {
		if memo, ok := v.find(baselineID); ok {
			sh.baseline = serverState(memo.Note)
			return nil
		}
		state, err := sh.readState(ctx)
		if err == nil {
			_, err = sh.ledger.Add(ctx, Entry{ID: baselineID, State: inventory.Memo, Stamp: now(), Note: string(state)})
		}
		if err == nil {
			v, err = sh.look(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// requireState returns a [spoiledError] unless the server's state is want. An
// existing server is the user's to look after.
func (sh *shift) requireState(ctx context.Context, want serverState) error {
	if sh.existing() {
		return nil
	}
	got, err := sh.readState(ctx)
	if err != nil || got == want {
		return err
	}
	return changed(want, got)
}

func changed(want, got serverState) error {
	return spoiledError{errors.New("a test changed what belongs to the whole server (" + differences(want, got) + ")")}
}

// differences names the first few items that only one of the states has.
func differences(a, b serverState) string {
	var before, after, names []string
	_, _ = json.Unmarshal([]byte(a), &before), json.Unmarshal([]byte(b), &after) // only for a message
	for _, item := range slices.Concat(before, after) {
		name, _, _ := strings.Cut(item, "\t")
		if slices.Contains(before, item) != slices.Contains(after, item) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names[:min(len(names), 3)], ", ")
}
