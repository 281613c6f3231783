package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// createMigrated creates the database name and applies the schema to it. It returns
// the server's state afterwards, or [ErrApart] if the schema does not belong on this server.
func (s *adminSession) createMigrated(ctx context.Context, schema Schema, name string) (serverState, error) {
	if err := s.requireState(ctx, s.baseline); err != nil {
		return "", err
	}
	if err := s.admin.Create(ctx, name); errors.Is(err, ErrNoClone) {
		return "", PermanentError{err}
	} else if err != nil {
		return "", fmt.Errorf("creating a database: %w", err)
	}
	schemaErr := schema.Apply(ctx, s.admin, name)
	if errors.Is(schemaErr, ErrApart) {
		return "", errors.Join(PermanentError{ErrApart}, s.rememberApart(ctx, schema))
	}
	if schemaErr != nil {
		if _, lost := s.ledger.Entries(ctx); lost != nil {
			return "", errors.Join(schemaErr, lost) // the server's fault, and not the schema's
		}
		schemaErr = PermanentError{schemaErr}
	}
	if !s.server.checksState() {
		return "", schemaErr
	}
	state, err := s.readState(ctx)
	switch {
	case err != nil:
		return "", errors.Join(schemaErr, err)
	case state == s.baseline && schemaErr == nil:
		s.server.manager.harmless.Store(s.server.Kind+schema.Key, true)
	case state == s.baseline:
	case !s.server.Apart:
		return "", s.blameChange(ctx, schema, state)
	case schemaErr != nil: // the next attempt would meet the roles that this one made
		return "", errors.Join(schemaErr, s.server.retire(ctx))
	}
	return state, schemaErr
}

// blameChange is called when the common server's state has changed while a schema
// was applied. The schema or a running test may have done that. The server is
// retired, and unless the schema is known to be harmless it goes to a server apart.
func (s *adminSession) blameChange(ctx context.Context, schema Schema, state serverState) error {
	if _, harmless := s.server.manager.harmless.Load(s.server.Kind + schema.Key); harmless {
		return spoiled(s.baseline, state)
	}
	entries, err := s.ledger.Entries(ctx)
	cause := ErrApart
	if !slices.ContainsFunc(entries, func(e ledger.Entry) bool { return e.State == inventory.Leased }) {
		cause = ErrSpoiledBySchema // no test can have done it
	}
	return errors.Join(PermanentError{cause}, err, s.server.retire(ctx))
}

// apartPrefix starts the id of a memo that a schema needs a server apart.
const apartPrefix = "apart:"

func apartID(schema Schema) string { return apartPrefix + schema.Origin }

// rememberApart tells other processes, so that they need not try the schema here.
func (s *adminSession) rememberApart(ctx context.Context, schema Schema) error {
	_, err := s.ledger.Add(ctx, ledger.Entry{ID: apartID(schema), State: inventory.Memo, Stamp: now()})
	return err
}
