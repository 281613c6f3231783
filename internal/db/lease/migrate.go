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
	return s.createMigratedOn(ctx, nil, schema, name)
}

// createMigratedOn is createMigrated, but unless from is nil it starts with a clone of that.
// It then returns errBadBase if the result could differ.
func (s *adminSession) createMigratedOn(ctx context.Context, from *base, schema Schema, name string) (serverState, error) {
	before := s.baseline
	if from != nil {
		before = serverState(from.template.Note)
	}
	if err := s.requireState(ctx, before); err != nil {
		return "", err
	}
	if err := s.create(ctx, from, name); err != nil {
		return "", err
	}
	var schemaErr error
	if from == nil {
		schemaErr = schema.Apply(ctx, s.admin, name)
	} else if schemaErr = schema.ApplyAfter(ctx, s.admin, name, from.template.Name, from.key); errors.Is(schemaErr, ErrNoClone) {
		return "", errBadBase
	}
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
	case state == before && schemaErr == nil:
		s.server.manager.harmless.Store(s.server.Kind+schema.Key, true)
	case state == before:
	case !s.server.Apart || from != nil:
		return "", s.blameChange(ctx, schema, before, state)
	case schemaErr != nil: // the next attempt would meet the roles that this one made
		return "", errors.Join(schemaErr, s.server.retire(ctx))
	}
	return state, schemaErr
}

// create makes the database name, to which a schema or the rest of one is then applied.
func (s *adminSession) create(ctx context.Context, from *base, name string) error {
	if from != nil {
		if err := s.admin.Clone(ctx, from.template.Name, name); errors.Is(err, ErrNoClone) {
			return errBadBase
		} else if err != nil {
			return fmt.Errorf("cloning the template of the schema's first part: %w", err)
		}
		return nil
	}
	if err := s.admin.Create(ctx, name); errors.Is(err, ErrNoClone) {
		return PermanentError{err}
	} else if err != nil {
		return fmt.Errorf("creating a database: %w", err)
	}
	return nil
}

// blameChange is called when the state of a server that other schemas use has changed while
// a schema was applied. The schema or a running test may have done that. The server is
// retired, and unless the schema is known to be harmless it goes to a server apart.
func (s *adminSession) blameChange(ctx context.Context, schema Schema, before, state serverState) error {
	if _, harmless := s.server.manager.harmless.Load(s.server.Kind + schema.Key); harmless {
		return spoiled(before, state)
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

// needsApart reports whether v has a memo that the schema does not belong on this server.
func (s *adminSession) needsApart(v *ledgerView, schema Schema) bool {
	_, found := v.find(apartID(schema))
	return found && !s.server.Existing
}

// rememberApart tells other processes, so that they need not try the schema here.
func (s *adminSession) rememberApart(ctx context.Context, schema Schema) error {
	_, err := s.ledger.Add(ctx, ledger.Entry{ID: apartID(schema), State: inventory.Memo, Stamp: now()})
	return err
}
