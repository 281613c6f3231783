package lease

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// A shared server has state that belongs to no database: roles, passwords,
// settings, other databases. A test can change it, and we cannot tell which test
// did, or whether a running one relies on the change. So nothing is undone.
// Each acquisition compares the state with what it should be, and if that
// differs, the server is retired and the acquisition moves to a new one.

// baselineID names the ledger's memo of the state that the server started with.
const baselineID = "baseline"

// checksState is false for an existing server, which is the user's to look after.
func (k *knownServer) checksState() bool { return !k.Existing && !k.Stateless }

// serverState is [Admin.ServerState], sorted and encoded for a ledger's note.
type serverState string

func (s *adminSession) readState(ctx context.Context) (serverState, error) {
	items, err := s.admin.ServerState(ctx)
	if err != nil {
		return "", fmt.Errorf("reading the server's roles and settings: %w", err)
	}
	slices.Sort(items)
	encoded, err := json.Marshal(items)
	return serverState(encoded), err
}

// loadBaseline sets s.baseline. The first process on a server writes it, before
// any test has had a database there.
func (s *adminSession) loadBaseline(ctx context.Context, v *ledgerView) error {
	for s.server.checksState() {
		if memo, ok := v.find(baselineID); ok {
			s.baseline = serverState(memo.Note)
			return nil
		}
		state, err := s.readState(ctx)
		if err == nil {
			_, err = s.ledger.Add(ctx, ledger.Entry{ID: baselineID, State: inventory.Memo, Stamp: now(), Note: string(state)})
		}
		if err == nil {
			v, err = s.readLedger(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// requireState returns a [SpoiledError] unless the server's state is want.
func (s *adminSession) requireState(ctx context.Context, want serverState) error {
	if !s.server.checksState() {
		return nil
	}
	got, err := s.readState(ctx)
	if err != nil {
		return err
	} else if got != want {
		return spoiled(want, got)
	}
	s.lastState.Store(&want)
	return nil
}

// recheckState returns a [SpoiledError] if the server's state has changed since an
// acquisition of this session last accepted it.
func (s *adminSession) recheckState(ctx context.Context) error {
	if last := s.lastState.Load(); last != nil {
		return s.requireState(ctx, *last)
	}
	return nil
}

// spoiled names the first few items that only one of the states has.
func spoiled(a, b serverState) error {
	var before, after, names []string
	_, _ = json.Unmarshal([]byte(a), &before), json.Unmarshal([]byte(b), &after) // only for a message
	for _, item := range slices.Concat(before, after) {
		name, _, _ := strings.Cut(item, "\t")
		if slices.Contains(before, item) != slices.Contains(after, item) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return SpoiledError{strings.Join(names[:min(len(names), 3)], ", ")}
}
